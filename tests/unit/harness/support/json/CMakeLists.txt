quotarig_unit_test(json_test SOURCES fields_test.cc value_test.cc writer_test.cc
                   LIBRARIES quotarig_harness_support_json)
