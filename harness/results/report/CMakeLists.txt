quotarig_part(
  SOURCES csv.cc failure.cc json.cc junit.cc layout.cc merge.cc placements.cc statistics.cc sweep.cc
          terminal.cc
  PUBLIC quotarig_harness_results_evaluation quotarig_harness_support_text
  PRIVATE pugixml::pugixml fmt::fmt quotarig_harness_support_json)
