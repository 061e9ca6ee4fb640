quotarig_part(
  SOURCES dry_run.cc event_injector.cc gpu_health_tracker.cc namespace_quotas.cc pod_allocations.cc
          runner.cc
  PUBLIC quotarig_harness_runner_allocator quotarig_harness_backend_api)
