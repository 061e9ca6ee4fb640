quotarig_part(
  SOURCES drm_files.cc kfd_files.cc overlay.cc
  PUBLIC quotarig_harness_backend_sim_driver
  PRIVATE fmt::fmt)
