quotarig_part(
  SOURCES value.cc writer.cc
  PUBLIC quotarig_base quotarig_harness_support_serialization quotarig_harness_support_text
  PRIVATE nlohmann_json::nlohmann_json)
