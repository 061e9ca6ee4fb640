# It asks for libamdhip64.so.6, so that both HIPs give it the same layouts.
add_executable(hip_conformance devices_conformance.cc graphs_conformance.cc memory_conformance.cc
                               streams_conformance.cc)
target_include_directories(hip_conformance SYSTEM PRIVATE ${AMD_HIP_INCLUDE_DIR})
target_compile_definitions(hip_conformance PRIVATE __HIP_PLATFORM_AMD__)
target_link_libraries(hip_conformance PRIVATE quotarig_fake_hip6 quotarig_abi GTest::gtest_main)
set_target_properties(hip_conformance PROPERTIES SKIP_BUILD_RPATH ON)

set(fakes ${PROJECT_BINARY_DIR}/${QUOTARIG_FAKES_DIR})
set(in_pod ${PROJECT_BINARY_DIR}/bin/quotarig exec --interposer none --gpus 2)
set(program $<TARGET_FILE:hip_conformance>)

# Runs a suite on our HIP and on AMD's.
function(test_on_both_hips name suite)
  set(command ${ARGN} -- ${program} --gtest_filter=${suite}.*)
  add_test(NAME hip.${name} COMMAND ${in_pod} ${command})
  set_tests_properties(hip.${name} PROPERTIES TIMEOUT 120)
  quotarig_amd_hip_test(hip.${name}.amd ${in_pod} --hip "${QUOTARIG_AMD_HIP}" ${command})
endfunction()
test_on_both_hips(conformance Hip)
test_on_both_hips(arrays Arrays --model rx7900xtx)
test_on_both_hips(sharing Sharing)

add_test(NAME hip.fake_only COMMAND ${in_pod} -- ${program} --gtest_filter=FakeHipOnlyTest.*)
add_test(NAME hip.no_gpu COMMAND env LD_LIBRARY_PATH=${fakes} ${program} --gtest_filter=NoGpu.*)

set(exports ${PROJECT_SOURCE_DIR}/tests/conformance/exports_test.sh ${CMAKE_NM})
add_test(NAME hip.exports COMMAND ${exports} ${AMD_HIP_LIBRARY} ${fakes}/libamdhip64.so)
quotarig_amd_hip_test(hip.exports.amd ${exports} "${QUOTARIG_AMD_HIP}" ${fakes}/libamdhip64.so)
set_tests_properties(hip.fake_only hip.no_gpu hip.exports PROPERTIES TIMEOUT 120)

# For tests/e2e/test_amd_hip.py.
add_executable(hip_smoke_test programs/hip_smoke_test.c)
target_link_libraries(hip_smoke_test PRIVATE amd_rocm)
set_target_properties(hip_smoke_test PROPERTIES SKIP_BUILD_RPATH ON)

# For tests/e2e/test_hip_programs.py. This code object names no processor, so it loads on any.
add_custom_command(OUTPUT any.co COMMAND write_code_object any.co any gemm DEPENDS write_code_object)
add_custom_target(hip_any_kernels ALL DEPENDS any.co)

# Clang 19 is the first that Debian has for gfx942. Without one, the test of this program skips.
find_program(HIP_CLANG NAMES clang++-21 clang++-20 clang++-19)
if(HIP_CLANG)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/programs/kernels.hip)
  foreach(name kernels kernels_compressed)
    add_custom_command(
      OUTPUT ${name}.o
      COMMAND ${HIP_CLANG} -x hip --offload-arch=gfx90a,gfx942 -nogpuinc -nogpulib -O1 -fPIC
              $<$<STREQUAL:${name},kernels_compressed>:--offload-compress> -D__HIP_PLATFORM_AMD__
              -idirafter ${AMD_HIP_INCLUDE_DIR} -c ${source} -o ${name}.o
      DEPENDS ${source} COMMAND_EXPAND_LISTS VERBATIM)
    add_executable(hip_${name} ${name}.o)
    target_link_libraries(hip_${name} PRIVATE amd_rocm)
    set_target_properties(hip_${name} PROPERTIES LINKER_LANGUAGE CXX)
  endforeach()
endif()

set(list_calls ${PROJECT_SOURCE_DIR}/scripts/list_calls.py --nm ${CMAKE_NM} ${fakes}
               ${PROJECT_SOURCE_DIR}/docs/reference/calls.md)
add_custom_target(call_docs COMMAND ${list_calls} COMMENT "Writing docs/reference/calls.md" VERBATIM)
add_dependencies(call_docs quotarig_all)
add_test(NAME docs.calls COMMAND ${list_calls} --check)
