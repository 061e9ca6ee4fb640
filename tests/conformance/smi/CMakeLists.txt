# For tests/e2e/test_smi.py. They are built against AMD's own headers and libraries.
add_executable(rocm_smi_client rocm_smi_client.c)
add_library(smi_auditor MODULE smi_auditor.c)
target_link_options(rocm_smi_client PRIVATE LINKER:-z,lazy)
foreach(target rocm_smi_client smi_auditor)
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  target_include_directories(${target} SYSTEM PRIVATE ${AMD_SMI_INCLUDE_DIR})
  target_link_libraries(${target} PRIVATE amd_rocm ${AMD_SMI_LIBRARY})
endforeach()
