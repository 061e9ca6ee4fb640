# Precompiles the standard library's headers for the file-by-file build, in which parsing them takes
# much of the time. A precompiled header is valid only for the options that it was compiled with, so
# the targets with equal options share one.

set(QUOTARIG_STANDARD_HEADERS
    <algorithm> <array> <atomic> <chrono> <deque> <filesystem> <functional> <map> <memory> <mutex>
    <optional> <ranges> <set> <span> <string> <unordered_map> <variant> <vector>)

# Applies to the libraries and unit tests in `directory` and its subdirectories.
function(quotarig_precompile_headers directory)
  get_property(targets DIRECTORY ${directory} PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_property(sources TARGET ${target} PROPERTY SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cc$")
    get_property(options TARGET ${target} PROPERTY COMPILE_OPTIONS)
    get_property(libraries TARGET ${target} PROPERTY LINK_LIBRARIES)
    get_property(visibility TARGET ${target} PROPERTY CXX_VISIBILITY_PRESET)
    get_property(type TARGET ${target} PROPERTY TYPE)
    set(headers ${QUOTARIG_STANDARD_HEADERS})
    if("GTest::gmock" IN_LIST libraries)
      list(APPEND headers <gmock/gmock.h>)
    elseif(NOT sources OR type STREQUAL "EXECUTABLE")
      continue()
    endif()

    string(MD5 hash "${options};${visibility};${headers}")
    string(SUBSTRING ${hash} 0 8 hash)
    set(owner quotarig_pch_${hash})
    if(NOT TARGET ${owner})
      file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cc CONTENT "")
      # The options must match those of the users: -fPIE for a program, -fPIC for a library.
      if(type STREQUAL "EXECUTABLE")
        add_executable(${owner} ${PROJECT_BINARY_DIR}/empty.cc)
        target_link_libraries(${owner} PRIVATE GTest::gmock GTest::gtest_main)
      else()
        add_library(${owner} STATIC ${PROJECT_BINARY_DIR}/empty.cc)
      endif()
      set_target_properties(${owner} PROPERTIES COMPILE_OPTIONS "${options}"
                            CXX_VISIBILITY_PRESET ${visibility} EXCLUDE_FROM_ALL ON)
      target_precompile_headers(${owner} PRIVATE ${headers})
    endif()
    target_precompile_headers(${target} REUSE_FROM ${owner})
  endforeach()

  get_property(subdirectories DIRECTORY ${directory} PROPERTY SUBDIRECTORIES)
  foreach(subdirectory IN LISTS subdirectories)
    quotarig_precompile_headers(${subdirectory})
  endforeach()
endfunction()
