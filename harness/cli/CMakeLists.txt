# The subdirectories depend on each other one way: options <- output <- worker_pool <- commands.
quotarig_part(
  SOURCES commands/bench_variants.cc commands/bench_command.cc commands/calibrate_command.cc
          commands/commands.cc commands/compare_command.cc commands/completion_command.cc
          commands/doctor_command.cc commands/exec_command.cc commands/explore_command.cc
          commands/import_command.cc commands/replay_command.cc commands/report_command.cc
          commands/run_command.cc options/backend_settings.cc options/command.cc
          options/input_files.cc options/report_flags.cc options/rerun_command.cc
          options/run_option_table.cc options/run_options.cc options/selection.cc
          options/shard_flag.cc output/console.cc output/final_reports.cc output/output_files.cc
          output/read_watch.cc output/recorder.cc
          output/timeline_files.cc worker_pool/job_set.cc worker_pool/explore_workers.cc
          worker_pool/normalize_result.cc worker_pool/run_all.cc
  PUBLIC quotarig_harness_backend quotarig_harness_runner quotarig_harness_results_record
       quotarig_harness_results_report
  PRIVATE quotarig_harness_backend_cpu quotarig_harness_backend_native
        quotarig_harness_results_timeline quotarig_harness_support_serialization
        quotarig_harness_tools_calibrate quotarig_harness_tools_compare
        quotarig_harness_tools_explore quotarig_harness_tools_import
        quotarig_harness_tools_limiter_bench PkgConfig::xxhash fmt::fmt)
# No hot loop is here, and full optimization would only slow the build.
target_compile_options(quotarig_harness_cli PRIVATE $<$<CONFIG:Release>:-O1>)

add_executable(quotarig main.cc)
# The loader searches libraries in this order, and most of its searches end in the first.
target_link_libraries(quotarig PRIVATE stdc++ quotarig_harness_cli CLI11::CLI11)
# The option parser needs no speed. But the linker takes std::string and the like from this file for
# the whole program, so they cannot be left unoptimised.
target_compile_options(quotarig PRIVATE $<$<CONFIG:Release>:-O1>)
target_compile_definitions(quotarig PRIVATE VERSION="${PROJECT_VERSION}")
set_target_properties(quotarig PROPERTIES INSTALL_RPATH $ORIGIN/../${QUOTARIG_LIBRARIES_DIR}
                      INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
quotarig_install(quotarig bin)
