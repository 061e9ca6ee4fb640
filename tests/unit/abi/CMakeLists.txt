# Only AMD's headers are needed, so --as-needed drops its libraries.
quotarig_unit_test(abi_test
                   SOURCES code_object_test.cc hami_annotations_test.cc hip_declarations.cc
                           hip_structures.cc hsa_declarations.cc timed_kernels_test.cc
                   LIBRARIES quotarig_abi amd_rocm)

# These two hold only static assertions.
add_library(rsmi_declarations OBJECT rsmi_declarations.cc)
target_link_libraries(rsmi_declarations PRIVATE quotarig_abi)
target_include_directories(rsmi_declarations SYSTEM PRIVATE ${AMD_SMI_INCLUDE_DIR})

get_filename_component(amd_lib "${QUOTARIG_AMD_HIP}" DIRECTORY)
if(QUOTARIG_AMD_HIP AND EXISTS ${amd_lib}/../include/hsa/hsa_ext_amd.h)
  add_library(hsa6_declarations OBJECT hsa6_declarations.cc)
  target_include_directories(hsa6_declarations SYSTEM PRIVATE ${amd_lib}/../include)
  target_link_libraries(hsa6_declarations PRIVATE quotarig_abi)
endif()
