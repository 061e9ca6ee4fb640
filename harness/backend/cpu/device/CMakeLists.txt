quotarig_part(PUBLIC quotarig_fakes_channel)

# Built with or without HIP-CPU, so that it is always compiled and tested.
add_library(quotarig_cpu_device OBJECT EXCLUDE_FROM_ALL device_slot.cc client.cc queue_executor.cc)
target_link_libraries(quotarig_cpu_device PUBLIC quotarig_harness_backend_cpu_device quotarig_harness_workload_protocol)

# Builds `target`, the fake HSA library linked with quotarig_cpu_device, into `directory`, and creates
# symbolic links there to the fake HIP library. The remaining arguments are the sources that define
# RunKernel.
function(quotarig_cpu_runtime target directory)
  add_library(${target} SHARED ${ARGN} $<TARGET_OBJECTS:quotarig_fake_hsa>)
  target_link_libraries(${target} PRIVATE quotarig_cpu_device quotarig_fakes_hsa Threads::Threads)
  foreach(property OUTPUT_NAME SUFFIX LINK_OPTIONS LINK_DEPENDS)
    get_target_property(value quotarig_fake_hsa ${property})
    set_property(TARGET ${target} PROPERTY ${property} ${value})
  endforeach()
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY $<1:${directory}>)
  file(MAKE_DIRECTORY ${directory})
  file(CREATE_LINK libhsa-runtime64.so.1 ${directory}/libhsa-runtime64.so SYMBOLIC)
  foreach(suffix so so.5 so.6 so.7)
    file(CREATE_LINK ../rocm/lib/libamdhip64.${suffix} ${directory}/libamdhip64.${suffix} SYMBOLIC)
  endforeach()
endfunction()

find_package(hip_cpu_rt QUIET)
if(NOT hip_cpu_rt_FOUND)
  message(STATUS "HIP-CPU was not found, so --backend cpu is disabled")
  return()
endif()

# Each kernel must run on one core, so libstdc++ uses its serial algorithms and TBB is not linked.
set(directory ${QUOTARIG_PRIVATE_DIR}/cpu)
quotarig_cpu_runtime(quotarig_cpu_hsa ${PROJECT_BINARY_DIR}/${directory} hip_cpu_kernels.cc)
get_target_property(headers hip_cpu_rt::hip_cpu_rt INTERFACE_INCLUDE_DIRECTORIES)
target_include_directories(quotarig_cpu_hsa SYSTEM PRIVATE ${headers})
target_compile_definitions(quotarig_cpu_hsa PRIVATE _GLIBCXX_USE_TBB_PAR_BACKEND=0)
quotarig_install(quotarig_cpu_hsa ${directory})
install(DIRECTORY ${PROJECT_BINARY_DIR}/${directory}/ DESTINATION ${directory} PATTERN *.so.1 EXCLUDE)
