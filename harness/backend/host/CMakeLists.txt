quotarig_part(
  SOURCES deployment.cc description.cc environment.cc abort_reasons.cc hosted_backend.cc
          hosted_container.cc output_capture.cc usage_recorder.cc
  PUBLIC quotarig_harness_backend_api quotarig_harness_workload_protocol quotarig_fakes_channel
       quotarig_sim
  PRIVATE quotarig_interposer_scheduler quotarig_interposer_settings fmt::fmt)
