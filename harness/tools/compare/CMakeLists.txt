quotarig_part(
  SOURCES compare.cc format.cc
  PUBLIC quotarig_harness_results_record
  PRIVATE quotarig_harness_results_report fmt::fmt)
target_compile_options(quotarig_harness_tools_compare PRIVATE $<$<CONFIG:Release>:-O1>)
