quotarig_unit_test(runner_test
  SOURCES runner_test.cc
  LIBRARIES quotarig_harness_runner_cluster quotarig_harness_scenario_loader
       quotarig_harness_results_evaluation)
