# What needs no device, so that unit tests can link it.
quotarig_part(SOURCES core/environment.cc memory/sparse_memory.cc
              PUBLIC quotarig_base quotarig_fakes_common)

add_library(quotarig_fake_hsa SHARED
  agent/agents.cc agent/isas.cc agent/topology.cc core/faults.cc core/handlers.cc core/runtime.cc
  core/signals.cc core/system.cc core/unsupported.cc loader/executables.cc memory/copies.cc
  memory/images.cc memory/memory.cc memory/pools.cc memory/sharing.cc memory/transfers.cc
  memory/virtual_memory.cc queue/blits.cc queue/packets.cc queue/probe.cc queue/queues.cc)
target_link_libraries(quotarig_fake_hsa PRIVATE quotarig_fakes_hsa quotarig_fakes_channel)
quotarig_list_exports(quotarig_fake_hsa core/unsupported.cc)
quotarig_install_fake(quotarig_fake_hsa hsa-runtime64 1)
quotarig_install_unversioned_link(hsa-runtime64 1)
