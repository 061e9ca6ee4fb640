add_subdirectory(device)

quotarig_part(
  SOURCES cpu_device.cc cpu_discovery.cc
  PUBLIC quotarig_harness_backend_native
  PRIVATE quotarig_abi quotarig_harness_backend_cpu_device fmt::fmt)
# No hot loop is here, and full optimization would only slow the build.
target_compile_options(quotarig_harness_backend_cpu PRIVATE $<$<CONFIG:Release>:-O1>)
