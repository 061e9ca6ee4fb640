find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

# AMD's own headers and libraries: the tests check our declarations against them, and link the
# programs that represent users' code.
find_path(AMD_HIP_INCLUDE_DIR hip/hip_runtime_api.h REQUIRED)
find_path(AMD_HSA_INCLUDE_DIR hsa/hsa_ext_amd.h REQUIRED)
find_path(AMD_SMI_INCLUDE_DIR rocm_smi/rocm_smi.h REQUIRED)
find_library(AMD_SMI_LIBRARY rocm_smi64 REQUIRED)
find_library(AMD_HIP_LIBRARY amdhip64 REQUIRED)
find_library(AMD_HSA_LIBRARY hsa-runtime64 REQUIRED)
add_library(amd_rocm INTERFACE)
target_include_directories(amd_rocm SYSTEM INTERFACE ${AMD_HIP_INCLUDE_DIR} ${AMD_HSA_INCLUDE_DIR})
target_compile_definitions(amd_rocm INTERFACE __HIP_PLATFORM_AMD__)
target_link_libraries(amd_rocm INTERFACE ${AMD_HIP_LIBRARY} ${AMD_HSA_LIBRARY})

set(QUOTARIG_AMD_HIP "" CACHE FILEPATH "AMD's libamdhip64.so.6, for the tests that run on it")

add_subdirectory(benchmarks)

# Optimising test bodies takes far longer than running them.
add_compile_options(-O0)

add_custom_target(unit_tests)

# quotarig_unit_test(name SOURCES file... LIBRARIES target...)
# A GoogleTest program that runs in-process, so also under the sanitizers.
function(quotarig_unit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  add_dependencies(unit_tests ${name})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
                       PROPERTIES LABELS unit TIMEOUT 120 ENVIRONMENT RC_PARAMS=seed=1)
endfunction()

# quotarig_amd_hip_test(name command...)
# A test that needs ${QUOTARIG_AMD_HIP}. Without that it shows as skipped.
function(quotarig_amd_hip_test name)
  if(QUOTARIG_AMD_HIP)
    add_test(NAME ${name} COMMAND ${ARGN})
  else()
    add_test(NAME ${name} COMMAND sh -c "echo QUOTARIG_AMD_HIP is not set; exit 77")
  endif()
  set_tests_properties(${name} PROPERTIES LABELS amd-hip SKIP_RETURN_CODE 77 TIMEOUT 300)
endfunction()

add_subdirectory(unit)
add_subdirectory(fuzz)

# The rest loads the shipped libraries into other processes, which a sanitizer build cannot do.
if(NOT QUOTARIG_SANITIZE)
  add_subdirectory(fixtures)
  add_subdirectory(conformance)
  add_subdirectory(package)
  add_subdirectory(e2e)
endif()

# Here, because GoogleTest's imported targets are visible only in this directory.
if(NOT CMAKE_UNITY_BUILD)
  include(${PROJECT_SOURCE_DIR}/cmake/PrecompiledHeaders.cmake)
  foreach(directory sim fakes/hip fakes/hsa harness tests/unit)
    quotarig_precompile_headers(${PROJECT_SOURCE_DIR}/${directory})
  endforeach()
endif()
