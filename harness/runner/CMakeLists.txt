add_subdirectory(allocator)
add_subdirectory(cluster)

quotarig_part(
  SOURCES run_scenario.cc
  PUBLIC quotarig_harness_runner_cluster quotarig_harness_results_evaluation
  PRIVATE quotarig_harness_backend)
