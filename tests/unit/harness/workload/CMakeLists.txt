quotarig_unit_test(workload_test
                   SOURCES fake_system.cc step_executor_test.cc shared_memory_test.cc
                   LIBRARIES quotarig_harness_workload_program)
