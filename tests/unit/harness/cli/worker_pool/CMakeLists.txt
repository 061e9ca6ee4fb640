quotarig_unit_test(worker_pool_test
  SOURCES normalize_result_test.cc
  LIBRARIES quotarig_harness_cli)
