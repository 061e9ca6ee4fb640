find_package(ZLIB REQUIRED)

quotarig_part(
  SOURCES csv_numbers.cc csv_rows.cc input.cc json_scanner.cc read.cc rocprof_csv.cc schedule.cc
          startup_gap.cc torch_json.cc trace.cc write.cc
  PUBLIC quotarig_base
  PRIVATE quotarig_harness_support_os quotarig_harness_support_text quotarig_harness_scenario_model
        ZLIB::ZLIB fmt::fmt)
