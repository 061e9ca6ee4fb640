# The checks judge the code in interposer/, so they must not depend on any part of it: a defect that
# they shared with it would go undetected.
quotarig_part(
  SOURCES allocation_checks.cc allocation_intervals.cc cu_metrics.cc default_checks.cc digest.cc
          evaluate.cc expectations.cc hangs.cc hash.cc lifetime.cc limit_variables.cc
          memory_limits.cc metrics.cc nested_steps.cc missing_data.cc run_index.cc series.cc
          statistics.cc steps.cc unfinished.cc units.cc usage_metrics.cc
  PUBLIC quotarig_harness_results_run_log
  PRIVATE quotarig_harness_workload_protocol quotarig_sim quotarig_abi PkgConfig::xxhash fmt::fmt)
