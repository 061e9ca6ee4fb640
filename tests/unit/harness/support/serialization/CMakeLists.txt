quotarig_unit_test(serialization_test
  SOURCES binary_test.cc
  LIBRARIES quotarig_harness_support_serialization)
