add_executable(hsa_conformance hsa_conformance.cc hsa_memory_conformance.cc)
target_link_libraries(hsa_conformance PRIVATE amd_rocm quotarig_abi GTest::gtest_main)
set_target_properties(hsa_conformance PROPERTIES SKIP_BUILD_RPATH ON)

# For the end-to-end tests.
add_executable(hsa_probe hsa_probe.cc)
target_link_libraries(hsa_probe PRIVATE amd_rocm quotarig_abi)
set_target_properties(hsa_probe PROPERTIES SKIP_BUILD_RPATH ON)

set(fakes ${PROJECT_BINARY_DIR}/${QUOTARIG_FAKES_DIR})
set(in_pod ${PROJECT_BINARY_DIR}/bin/quotarig exec --interposer none --gpus 2)
set(program $<TARGET_FILE:hsa_conformance>)
set(exports ${PROJECT_SOURCE_DIR}/tests/conformance/exports_test.sh ${CMAKE_NM})

add_test(NAME hsa.conformance COMMAND ${in_pod} -- ${program} --gtest_filter=Hsa.*)
add_test(NAME hsa.images
         COMMAND ${in_pod} --model rx7900xtx -- ${program} --gtest_filter=HsaImages.*)
add_test(NAME hsa.no_gpu COMMAND env LD_LIBRARY_PATH=${fakes} ${program} --gtest_filter=NoGpu.*)
add_test(NAME hsa.exports COMMAND ${exports} ${AMD_HSA_LIBRARY} ${fakes}/libhsa-runtime64.so)
set_tests_properties(hsa.conformance hsa.images hsa.no_gpu hsa.exports
                     PROPERTIES TIMEOUT 120)

# AMD's HIP comes with a later ROCr than the distribution's, and its headers.
get_filename_component(amd_lib "${QUOTARIG_AMD_HIP}" DIRECTORY)
quotarig_amd_hip_test(hsa.exports.amd ${exports} ${amd_lib}/libhsa-runtime64.so.1
                      ${fakes}/libhsa-runtime64.so)
