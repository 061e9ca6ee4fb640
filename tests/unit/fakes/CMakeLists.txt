quotarig_unit_test(fakes_test
  SOURCES hip/environment_test.cc hip/launch_path_test.cc hsa/environment_test.cc
          hsa/sparse_memory_test.cc
  LIBRARIES quotarig_fakes_hip quotarig_fakes_hsa)
