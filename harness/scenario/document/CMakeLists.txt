quotarig_part(
  SOURCES file_store.cc document_node.cc load_toml.cc load_yaml.cc paths.cc precheck_toml.cc source_text.cc
          field_value.cc
  PUBLIC quotarig_harness_scenario_model quotarig_harness_support_text
  PRIVATE fmt::fmt tomlplusplus::tomlplusplus
        $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)
# In a unity build, clang-tidy reports YAML::Node's forward declaration as a misplaced scenario::Node.
set_source_files_properties(load_yaml.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
