quotarig_part(
  SOURCES retention_policy.cc gpu_activity.cc pending_call.cc
  PUBLIC quotarig_harness_scenario_model)
