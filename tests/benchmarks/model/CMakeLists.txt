quotarig_benchmark(model_benchmark SOURCES model_benchmark.cc
                   LIBRARIES quotarig_sim quotarig_harness_scenario_loader)

find_path(SIMGRID_INCLUDE_DIR simgrid/s4u.hpp)
find_library(SIMGRID_LIBRARY simgrid)
if(SIMGRID_INCLUDE_DIR AND SIMGRID_LIBRARY)
  target_sources(model_benchmark PRIVATE simgrid_benchmark.cc)
  target_include_directories(model_benchmark SYSTEM PRIVATE ${SIMGRID_INCLUDE_DIR})
  target_link_libraries(model_benchmark PRIVATE ${SIMGRID_LIBRARY})
endif()
