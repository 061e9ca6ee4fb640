quotarig_part(
  SOURCES baseline.cc fingerprint.cc json.cc matrix.cc usage_collector.cc plot.cc score.cc summary.cc
          tables.cc variants.cc
  PUBLIC quotarig_harness_results_evaluation quotarig_harness_scenario_document
  PRIVATE quotarig_harness_scenario_loader quotarig_harness_results_report
        quotarig_harness_workload_protocol quotarig_abi quotarig_interposer_scheduler fmt::fmt
        quotarig_harness_support_json quotarig_harness_support_serialization)
# The runs take the time, and full optimisation would only slow the build.
target_compile_options(quotarig_harness_tools_limiter_bench PRIVATE $<$<CONFIG:Release>:-O1>)

# The program finds the matrix from its own path, in the build tree too.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/quotarig)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/bench ${PROJECT_BINARY_DIR}/share/quotarig/bench SYMBOLIC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/bench DESTINATION share/quotarig)
