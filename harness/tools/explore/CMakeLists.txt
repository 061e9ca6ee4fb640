quotarig_part(
  SOURCES explorer.cc invariants.cc injected_faults.cc case_evaluator.cc shrink.cc simplify.cc reference_profile.cc test_case.cc
  PUBLIC quotarig_harness_scenario_loader quotarig_harness_results_report
  PRIVATE quotarig_harness_support_os fmt::fmt)
# Its time goes into the runs that it asks for.
target_compile_options(quotarig_harness_tools_explore PRIVATE $<$<CONFIG:Release>:-O1>)
