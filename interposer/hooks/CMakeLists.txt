quotarig_part(SOURCES agent_hooks.cc amdsmi_hooks.cc hip_hooks.cc launch_hooks.cc managed_blocks.cc
                      memory_hooks.cc queue_hooks.cc quota.cc rsmi_hooks.cc smi_view.cc
                      symbol_table.cc topology.cc virtual_memory.cc sharing_hooks.cc
                      file_hooks.cc hsa_instances.cc startup.cc vram_files.cc
              PUBLIC quotarig_abi quotarig_interposer_ledger quotarig_interposer_settings
              PRIVATE quotarig_interposer_limiter quotarig_interposer_restart)

add_library(quotarig-interposer MODULE audit.cc)
target_link_libraries(quotarig-interposer PRIVATE quotarig_interposer_hooks)
# It must not use libstdc++, which --as-needed then leaves out; a test checks that. Binding at once
# keeps the dynamic linker out of the hooks.
target_link_options(quotarig-interposer PRIVATE LINKER:-z,now,--no-undefined)
quotarig_install(quotarig-interposer ${QUOTARIG_PRIVATE_DIR})
