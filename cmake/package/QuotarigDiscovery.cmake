# Runs inside CTest, and adds a test for each scenario or GoogleTest case.
# Names may contain brackets and semicolons, so they are never stored in a CMake list.

cmake_policy(VERSION 3.22)

# Runs the command ARGN and sets `lines` to its output. If it fails, adds it as the test `name`, so
# that CTest shows the error, and returns from the calling function.
macro(_quotarig_list name)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE lines RESULT_VARIABLE status ERROR_QUIET)
  if(NOT status EQUAL 0)
    add_test("${prefix}${name}" ${ARGN})
    return()
  endif()
endmacro()

# Moves the first line of `lines` to `line`.
macro(_quotarig_take_line)
  string(REGEX MATCH "^([^\n]*)\n?(.*)$" line "${lines}")
  set(line "${CMAKE_MATCH_1}")
  set(lines "${CMAKE_MATCH_2}")
endmacro()

function(_quotarig_discover_scenarios prefix properties)
  _quotarig_list(quotarig.cannot_list_scenarios ${ARGN} --list)
  while(NOT lines STREQUAL "")
    _quotarig_take_line()
    add_test("${prefix}${line}" ${ARGN} "--only=${line}")
    set_tests_properties("${prefix}${line}" PROPERTIES LABELS quotarig SKIP_RETURN_CODE 77
                         SKIP_REGULAR_EXPRESSION "\n0 passed, 0 failed, 1 skipped\n" ${properties})
  endwhile()
endfunction()

function(_quotarig_discover_gtest prefix properties)
  _quotarig_list(quotarig.cannot_list_cases ${ARGN} --gtest_list_tests --gtest_filter=*)
  set(suite "")
  while(NOT lines STREQUAL "")
    _quotarig_take_line()
    if(line MATCHES "^([^ ]+\\.)(  #.*)?$")
      set(suite "${CMAKE_MATCH_1}")
    elseif(line MATCHES "^  ([^ ]+)" AND NOT suite STREQUAL "")
      set(name "${suite}${CMAKE_MATCH_1}")
      set(is_disabled FALSE)
      if(name MATCHES "(^|[./])DISABLED_")
        set(is_disabled TRUE)
      endif()
      add_test("${prefix}${name}" ${ARGN} "--gtest_filter=${name}")
      set_tests_properties("${prefix}${name}" PROPERTIES LABELS quotarig DISABLED ${is_disabled}
                           SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\]" ${properties})
    endif()
  endwhile()
  if(suite STREQUAL "")
    message(FATAL_ERROR "quotarig_add_gtest: this lists no GoogleTest case: ${ARGN}")
  endif()
endfunction()
