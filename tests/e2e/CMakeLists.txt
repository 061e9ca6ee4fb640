# Ordinary programs that know nothing of quotarig. The HIP ones link against AMD's own library.
foreach(name cold_files hip_basics hip_call_cost hip_clock hip_family hip_polling linux_behaviour
             misbehave like_docker)
  add_executable(${name} programs/${name}.c)
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_link_libraries(${name} PRIVATE amd_rocm Threads::Threads)
endforeach()
target_link_libraries(like_docker PRIVATE PkgConfig::seccomp)
add_executable(host_instructions programs/host_instructions.cc)
add_executable(static_program programs/static_program.c)
target_link_options(static_program PRIVATE -static)

add_custom_command(OUTPUT kernels.co COMMAND write_code_object kernels.co gfx942 gemm mystery
                   DEPENDS write_code_object)
add_custom_target(e2e_kernels ALL DEPENDS kernels.co)

find_program(PYTEST NAMES pytest-3 pytest REQUIRED)
set(environment QUOTARIG_BUILD=${PROJECT_BINARY_DIR} QUOTARIG_AMD_HIP=${QUOTARIG_AMD_HIP}
                PYTHONDONTWRITEBYTECODE=1)
file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file ${files})
  string(REGEX REPLACE ".*/test_(.*)\\.py" "e2e.\\1" name ${file})
  add_test(NAME ${name} COMMAND ${PYTEST} -q -rs -p no:cacheprovider ${file})
  set_tests_properties(${name} PROPERTIES LABELS e2e TIMEOUT 600 ENVIRONMENT "${environment}")
endforeach()
set_tests_properties(e2e.html PROPERTIES SKIP_REGULAR_EXPRESSION "there is no chromium")
