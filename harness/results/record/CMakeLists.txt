quotarig_part(
  SOURCES record_file.cc format.cc recorded_result.cc programs.cc
  PUBLIC quotarig_harness_support_os quotarig_harness_scenario_loader
       quotarig_harness_results_evaluation
  PRIVATE quotarig_harness_results_report fmt::fmt quotarig_harness_support_json)
target_compile_definitions(quotarig_harness_results_record PRIVATE VERSION="${PROJECT_VERSION}")
target_compile_options(quotarig_harness_results_record PRIVATE $<$<CONFIG:Release>:-O1>)
