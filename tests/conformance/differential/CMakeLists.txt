find_program(PYTHON3 python3 REQUIRED)
set(differential ${PYTHON3} -B ${CMAKE_CURRENT_SOURCE_DIR}/differential.py
                 ${PROJECT_BINARY_DIR}/bin/quotarig)

add_test(NAME differential COMMAND ${differential})
set_tests_properties(differential PROPERTIES LABELS e2e TIMEOUT 300)
quotarig_amd_hip_test(differential.amd_hip ${differential} --seeds 2 --hip "${QUOTARIG_AMD_HIP}")
