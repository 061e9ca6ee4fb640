quotarig_part(
  SOURCES external_hip.cc installation.cc native_runtime.cc pci_address.cc scenario_support.cc
          settings.cc
  PUBLIC quotarig_harness_backend_container quotarig_harness_results_run_log
  PRIVATE quotarig_harness_workload_protocol fmt::fmt)
target_compile_definitions(quotarig_harness_backend_api PRIVATE
                           PRIVATE_DIR="${QUOTARIG_PRIVATE_DIR}" FAKES_DIR="${QUOTARIG_FAKES_DIR}")
