quotarig_part(PUBLIC quotarig_harness_workload_protocol)

add_executable(quotarig-survey compile.cc measure.cc hip_gpus.cc main.cc smi_gpus.cc)
target_link_libraries(quotarig-survey PRIVATE quotarig_harness_backend_native_gpu_query
                                              quotarig_harness_workload_program ${CMAKE_DL_LIBS})
# Linked statically because ROCm's library directory may contain another version of libstdc++.
target_link_options(quotarig-survey PRIVATE -static-libstdc++ -static-libgcc)
target_compile_options(quotarig-survey PRIVATE $<$<CONFIG:Release>:-O1>)
quotarig_install(quotarig-survey ${QUOTARIG_PRIVATE_DIR})
