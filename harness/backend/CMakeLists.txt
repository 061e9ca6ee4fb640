add_subdirectory(container)
add_subdirectory(api)
add_subdirectory(host)
add_subdirectory(sim)
add_subdirectory(native)
add_subdirectory(cpu)

quotarig_part(
  SOURCES factory.cc
  PUBLIC quotarig_harness_backend_api
  PRIVATE quotarig_harness_backend_sim quotarig_harness_backend_native quotarig_harness_backend_cpu)
