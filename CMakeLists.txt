cmake_minimum_required(VERSION 3.22)
project(quotarig VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "A simulator and test harness for AMD GPU sharing")

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  message(FATAL_ERROR "quotarig supervises x86-64 Linux processes and builds nowhere else.")
endif()

option(QUOTARIG_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(QUOTARIG_WERROR "Treat compiler warnings as errors" OFF)
option(QUOTARIG_SANITIZE "Build for the in-process tests under ASan and UBSan" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "" FORCE)
endif()

include(cmake/Toolchain.cmake)
include(cmake/Parts.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(cereal REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(pugixml REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(yaml-cpp REQUIRED)
pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET libseccomp)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

add_subdirectory(base)
add_subdirectory(abi)
add_subdirectory(sim)
add_subdirectory(interposer)
add_subdirectory(fakes)
add_subdirectory(harness)
quotarig_optimize_launch_path(quotarig_sim quotarig_harness_backend_sim_driver quotarig_fakes_channel
                           quotarig_fake_hsa quotarig_fake_hip_objects quotarig_interposer_limiter)

# The targets and variable of find_package(quotarig), for projects that use FetchContent.
add_executable(quotarig::quotarig ALIAS quotarig)
add_library(quotarig::hip ALIAS quotarig_fake_hip6)
set(quotarig_SCENARIOS ${PROJECT_SOURCE_DIR}/scenarios CACHE INTERNAL "")
include(cmake/package/QuotarigTesting.cmake)

if(PROJECT_IS_TOP_LEVEL OR QUOTARIG_BUILD_TESTS)
  add_subdirectory(examples)
  include(cmake/Install.cmake)
else()
  # As a subproject, quotarig installs nothing and builds only what the parent's tests need.
  set_property(DIRECTORY PROPERTY EXCLUDE_FROM_ALL ON)
endif()

if(QUOTARIG_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
