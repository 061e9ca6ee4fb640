quotarig_part(
  SOURCES arrivals.cc gpu_activity_log.cc step_program.cc real_kernels.cc shared_memory.cc
  PUBLIC quotarig_abi quotarig_harness_support_os quotarig_harness_results_run_log
  PRIVATE quotarig_harness_support_serialization)
# cereal includes <iostream> without using it. That would link the standard streams and locales into
# the workload program and initialize them at each start, so the include guard is predefined.
target_compile_definitions(quotarig_harness_workload_protocol PRIVATE _GLIBCXX_IOSTREAM)

# hipRTC gets one source text with no include path, so the header replaces its #include line.
set(header abi/work_kernels.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS kernels.hip ${PROJECT_SOURCE_DIR}/${header})
file(READ ${PROJECT_SOURCE_DIR}/${header} declarations)
file(READ kernels.hip text)
string(REPLACE "#pragma once" "" declarations "${declarations}")
string(REPLACE "#include \"${header}\"" "${declarations}" text "${text}")
file(CONFIGURE OUTPUT kernel_source.inc CONTENT "R\"hip(@text@)hip\"\n" @ONLY)
target_include_directories(quotarig_harness_workload_protocol PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
