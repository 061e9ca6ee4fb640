quotarig_part(
  SOURCES built_in.cc subprocess.cc external.cc protocol.cc requests.cc
  PUBLIC quotarig_harness_support_os quotarig_harness_scenario_model quotarig_interposer_scheduler
  PRIVATE quotarig_sim fmt::fmt quotarig_harness_support_json)
