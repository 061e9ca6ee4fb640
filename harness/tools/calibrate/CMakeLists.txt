quotarig_part(
  SOURCES calibrate.cc least_squares.cc predict.cc sweeps.cc format.cc
  PUBLIC quotarig_harness_scenario_loader quotarig_harness_results_evaluation
  PRIVATE quotarig_harness_results_report quotarig_harness_workload_protocol fmt::fmt)
target_compile_options(quotarig_harness_tools_calibrate PRIVATE $<$<CONFIG:Release>:-O1>)
