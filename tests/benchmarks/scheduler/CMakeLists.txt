quotarig_benchmark(allocation_benchmark SOURCES large_cluster_benchmark.cc
                   LIBRARIES quotarig_harness_scenario_loader quotarig_harness_results_report quotarig_harness_runner)
