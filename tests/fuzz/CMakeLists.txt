add_library(fuzz_targets STATIC channel.cc files.cc invariants.cc process_images.cc scenarios.cc targets.cc values.cc)
target_link_libraries(fuzz_targets PRIVATE
  quotarig_fakes_hip quotarig_fakes_hsa quotarig_harness_results_record quotarig_harness_tools_limiter_bench
  quotarig_harness_tools_compare quotarig_harness_backend_sim_supervisor quotarig_harness_tools_import quotarig_harness_scenario_loader
  quotarig_harness_results_report quotarig_harness_runner quotarig_harness_workload_protocol
  quotarig_abi quotarig_interposer_settings)

quotarig_unit_test(fuzz_test SOURCES replay_test.cc LIBRARIES fuzz_targets)
target_compile_definitions(fuzz_test PRIVATE INPUTS="${CMAKE_CURRENT_SOURCE_DIR}/inputs")

# For ./dev fuzz. Other builds have no libFuzzer to link it with.
if(CMAKE_CXX_FLAGS MATCHES fuzzer-no-link)
  add_executable(fuzzer fuzzer_main.cc mutator.cc)
  target_link_libraries(fuzzer PRIVATE fuzz_targets -fsanitize=fuzzer)
  # The linker may take any library's copy of a template, so none may be unoptimised.
  target_compile_options(fuzzer PRIVATE -O1)
  target_compile_options(fuzz_targets PRIVATE -O1)
else()
  add_library(fuzzer OBJECT fuzzer_main.cc mutator.cc)
endif()
target_link_libraries(fuzzer PRIVATE quotarig_base)
