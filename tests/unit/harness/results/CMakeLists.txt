quotarig_unit_test(results_test
                   SOURCES report_formats_test.cc gpu_activity_test.cc metrics_test.cc terminal_test.cc
                           evaluate_test.cc allocation_checks_test.cc limit_variables_test.cc
                           run_log_builder.cc
                   LIBRARIES quotarig_harness_results_report quotarig_sim
                        nlohmann_json::nlohmann_json pugixml::pugixml)
