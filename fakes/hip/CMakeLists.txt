# What needs no HSA, so that unit tests can link it.
quotarig_part(SOURCES core/environment.cc PUBLIC quotarig_fakes_common)

add_library(quotarig_fake_hip_objects OBJECT
  core/entry_points.cc core/errors.cc core/per_thread.cc core/unsupported.cc device/device_api.cc
  device/devices.cc device/peers.cc device/properties.cc graph/capture.cc graph/graph.cc
  graph/graph_exec.cc graph/graph_memory.cc graph/graph_nodes.cc graph/user_objects.cc
  memory/arrays.cc memory/copies.cc memory/ipc.cc memory/memory.cc memory/pointers.cc
  memory/pool_api.cc memory/pools.cc memory/copies_3d.cc memory/transfers.cc
  memory/virtual_memory.cc module/bundles.cc module/functions.cc module/modules.cc
  module/registrations.cc stream/events.cc stream/host_work.cc stream/launches.cc stream/queue.cc
  stream/scheduler.cc stream/streams.cc)
target_link_libraries(quotarig_fake_hip_objects PUBLIC quotarig_fakes_hip)
quotarig_list_exports(quotarig_fake_hip_objects core/unsupported.cc)

add_custom_target(quotarig_fake_hip)
foreach(version 50221153 60342134 70051831)
  math(EXPR major "${version} / 10000000")
  set(target quotarig_fake_hip${major})
  add_library(${target} SHARED core/version.cc)
  target_compile_definitions(${target} PRIVATE QUOTARIG_HIP_VERSION=${version})
  target_link_libraries(${target} PRIVATE quotarig_fake_hip_objects quotarig_fake_hsa)
  quotarig_install_fake(${target} amdhip64 ${major})
  add_dependencies(quotarig_fake_hip ${target})
endforeach()
quotarig_install_unversioned_link(amdhip64 6)
