quotarig_unit_test(tools_test
  SOURCES compare/compare_test.cc limiter_bench/baseline_test.cc limiter_bench/fingerprint_test.cc
          limiter_bench/score_test.cc
  LIBRARIES quotarig_harness_tools_compare quotarig_harness_tools_limiter_bench
       quotarig_harness_support_os quotarig_harness_support_serialization quotarig_sim)
