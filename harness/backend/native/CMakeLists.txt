add_subdirectory(gpu_query)

quotarig_part(
  SOURCES activity_logs.cc discovery.cc gpu_assignment.cc gpu_query.cc kernel_cache.cc
          native_backend.cc prepare_runtime.cc
  PUBLIC quotarig_harness_backend_host quotarig_harness_backend_native_gpu_query
  PRIVATE quotarig_harness_support_text PkgConfig::xxhash fmt::fmt)
# No hot loop is here, and full optimization would only slow the build.
target_compile_options(quotarig_harness_backend_native PRIVATE $<$<CONFIG:Release>:-O1>)
