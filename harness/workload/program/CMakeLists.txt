quotarig_part(
  SOURCES call.cc call_log.cc copy.cc workload_context.cc hip_api.cc hip_memory.cc hsa_calls.cc
          kernel_code.cc kernel_launcher.cc launch.cc launch_list.cc library.cc process_log.cc step_executor.cc
          real_gpu_tracker.cc runtime.cc smi_calls.cc
  PUBLIC quotarig_abi quotarig_harness_workload_protocol
  PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

add_executable(quotarig-workload main.cc)
target_link_libraries(quotarig-workload PRIVATE quotarig_harness_workload_program)
# A scenario may start it a thousand times, and loading libstdc++ would be much of each start.
target_link_options(quotarig-workload PRIVATE -static-libstdc++ -static-libgcc)
quotarig_install(quotarig-workload ${QUOTARIG_PRIVATE_DIR})
