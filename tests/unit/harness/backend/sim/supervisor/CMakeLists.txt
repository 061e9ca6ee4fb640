# fake_kernel.cc defines the primitives of Tracee, so the linker omits tracee_primitives.cc.
quotarig_unit_test(supervisor_test
  SOURCES clocks_test.cc fake_kernel.cc futex_handler_test.cc instruction_effect_test.cc
          instruction_scan_test.cc memory_maps_test.cc scheduler_test.cc supervisor_test.cc
          timeouts_test.cc virtual_timers_test.cc
  LIBRARIES quotarig_harness_backend_sim_supervisor)
