add_subdirectory(worker_pool)

quotarig_unit_test(cli_test SOURCES options/run_options_test.cc LIBRARIES quotarig_harness_cli)

# The subdirectories of harness/cli are one target, so the build does not check their order.
add_test(NAME cli_subdirectories_depend_one_way
         COMMAND sh -c "! grep -rE 'include.*cli/(output|worker_pool|commands)/' options &&
                        ! grep -rE 'include.*cli/(worker_pool|commands)/' output &&
                        ! grep -rE 'include.*cli/commands/' worker_pool"
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/harness/cli)
set_tests_properties(cli_subdirectories_depend_one_way PROPERTIES LABELS unit)
