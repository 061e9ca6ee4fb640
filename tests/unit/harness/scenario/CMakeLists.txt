quotarig_unit_test(scenario_test
  SOURCES files_test.cc model_test.cc profiles_test.cc invalid_input_test.cc
  LIBRARIES quotarig_harness_scenario_loader quotarig_harness_support_os)
target_compile_definitions(scenario_test PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
