find_package(zydis 4 REQUIRED)

quotarig_part(
  SOURCES clock_syscalls.cc clocks.cc code_map.cc device_syscalls.cc exec_setup.cc fault_injector.cc
          file_operands.cc file_times.cc futex_handler.cc futex_table.cc instruction_effect.cc
          instruction_scan.cc instruction_stepper.cc instruction_traps.cc io_syscalls.cc memory_maps.cc
          nondeterminism.cc paths.cc proc_files.cc resource_usage.cc scheduler.cc seccomp_filter.cc
          signal_info.cc spin_detector.cc stack_scratch.cc supervisor.cc syscall_executor.cc syscall_handler.cc
          syscall_traits.cc thread.cc thread_clock.cc timeout_handler.cc timeouts.cc tracee.cc
          tracee_primitives.cc tracer.cc vdso.cc virtual_reads.cc virtual_timers.cc
  PUBLIC quotarig_harness_backend_sim_driver quotarig_harness_backend_sim_sysfs
  PRIVATE fmt::fmt PkgConfig::seccomp Zydis::Zydis)

# Unit tests replace this object at link time, so it must be an archive member of its own.
if(QUOTARIG_BUILD_TESTS)
  set_source_files_properties(tracee_primitives.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
