# The example's own test, here so that it is compiled and checked as ours are.
add_executable(limit_test ${PROJECT_SOURCE_DIR}/examples/toy-interposer/limit_test.cc)
target_link_libraries(limit_test PRIVATE quotarig::hip GTest::gtest_main)
quotarig_add_gtest(limit_test PREFIX package. ARGS --gpumem 1024)

# Checks whether the sources of `part` can include `header`; `expected` is "visible" or "hidden".
function(add_include_test name part header expected)
  add_test(NAME package.includes.${name}
           COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -E -o /dev/null -x c++ /dev/null -include ${header}
                   "-I$<JOIN:$<TARGET_PROPERTY:${part},INCLUDE_DIRECTORIES>,;-I>"
           COMMAND_EXPAND_LISTS)
  if(NOT EXISTS ${PROJECT_SOURCE_DIR}/${header})
    message(FATAL_ERROR "${header} does not exist")
  elseif(expected STREQUAL "hidden")
    set_tests_properties(package.includes.${name} PROPERTIES
                         PASS_REGULAR_EXPRESSION "${header}'?:? (No such file|file not found)")
  endif()
endfunction()
add_include_test(declared_part quotarig_interposer_hooks interposer/limiter/limiter.h visible)
add_include_test(nested_part quotarig_interposer_hooks interposer/limiter/policy/tuning.h hidden)
add_include_test(higher_layer quotarig_harness_backend_host harness/backend/sim/sim_backend.h hidden)
