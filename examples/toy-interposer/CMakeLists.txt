cmake_minimum_required(VERSION 3.22)
project(toy-interposer C CXX)

add_library(toy MODULE toy_interposer.c)
target_link_libraries(toy PRIVATE ${CMAKE_DL_LIBS})

# All that it takes to test it on a simulated GPU in CI.
enable_testing()
find_package(quotarig REQUIRED)
quotarig_add_scenarios(${quotarig_SCENARIOS}/examples/gate scenarios
                       INTERPOSER toy KNOWN_FAILURES known-failures.toml)
find_package(GTest REQUIRED)
add_executable(limit_test limit_test.cc)
target_link_libraries(limit_test PRIVATE quotarig::hip GTest::gtest_main)
quotarig_add_gtest(limit_test INTERPOSER toy ARGS --gpumem 1024)
