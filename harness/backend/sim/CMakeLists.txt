add_subdirectory(driver)
add_subdirectory(sysfs)
add_subdirectory(supervisor)

quotarig_part(
  SOURCES hsa_copies.cc real_time.cc rocm_directory.cc sim_backend.cc simulated_container.cc
          simulated_gpus.cc supervised_container.cc virtual_time.cc
  PUBLIC quotarig_harness_backend_api
  PRIVATE quotarig_harness_backend_sim_supervisor fmt::fmt)
