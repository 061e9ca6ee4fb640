quotarig_unit_test(backend_test
  SOURCES container/inherited_fds_test.cc container/mount_table_test.cc
          host/retention_policy_test.cc sim/driver/device_test.cc
  LIBRARIES quotarig_harness_backend_sim_supervisor quotarig_harness_scenario_loader
       quotarig_harness_results_evaluation)
add_subdirectory(sim/supervisor)
