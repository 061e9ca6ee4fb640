quotarig_part(
  SOURCES scenario_keys.cc kernel_keys.cc node_keys.cc step_keys.cc profile_parameters.cc
          profile_text.cc profiles.cc reference.cc json_schema.cc table.cc
  PUBLIC quotarig_harness_scenario_document quotarig_sim
  PRIVATE quotarig_abi quotarig_interposer_scheduler fmt::fmt quotarig_harness_support_json)

# The bundled profiles are built in, so that reading a scenario needs no other file.
file(GLOB profiles CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/profiles/*.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${profiles})
set(rows "")
foreach(profile ${profiles})
  get_filename_component(name ${profile} NAME_WLE)
  file(READ ${profile} text)
  string(APPEND rows "{\"${name}\", R\"toml(${text})toml\"},\n")
endforeach()
file(CONFIGURE OUTPUT bundled_profiles.inc CONTENT "@rows@" @ONLY)
target_include_directories(quotarig_harness_scenario_schema PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_executable(write_scenario_docs EXCLUDE_FROM_ALL write_docs_main.cc)
target_link_libraries(write_scenario_docs PRIVATE quotarig_harness_scenario_schema)
add_custom_target(scenario_docs COMMAND write_scenario_docs ${PROJECT_SOURCE_DIR}/docs/reference
                  COMMENT "Writing the scenario reference and schema" VERBATIM)
