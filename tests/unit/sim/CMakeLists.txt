quotarig_unit_test(sim_test SOURCES cu_layout_test.cc queue_test.cc kernel_rate_test.cc
                   LIBRARIES quotarig_sim quotarig_harness_scenario_loader)

add_test(NAME sim_is_pure
         COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:quotarig_sim>
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/is_pure.cmake)
