add_custom_target(benchmarks)
find_package(benchmark QUIET)
if(NOT benchmark_FOUND OR QUOTARIG_SANITIZE)
  return()
endif()

# quotarig_benchmark(name SOURCES file... LIBRARIES target...)
# A Google Benchmark program in build/benchmarks. Only the target `benchmarks` builds it.
function(quotarig_benchmark name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} EXCLUDE_FROM_ALL ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} benchmark::benchmark_main)
  set_target_properties(${name} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/benchmarks)
  add_dependencies(benchmarks ${name})
endfunction()

add_subdirectory(scheduler)
add_subdirectory(interposer)
add_subdirectory(model)
