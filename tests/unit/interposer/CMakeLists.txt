quotarig_unit_test(interposer_test
  SOURCES ledger/ledger_test.cc limiter/policy_test.cc scheduler/balanced_test.cc
          scheduler/cluster_test.cc scheduler/recorded_test.cc settings/settings_test.cc
          support/gpus_test.cc
  LIBRARIES quotarig_interposer_ledger quotarig_interposer_limiter_policy quotarig_interposer_scheduler
       quotarig_interposer_settings quotarig_sim Threads::Threads nlohmann_json::nlohmann_json)
target_compile_definitions(interposer_test PRIVATE
                           PLACEMENTS_FILE="${CMAKE_CURRENT_SOURCE_DIR}/scheduler/placements.jsonl")
