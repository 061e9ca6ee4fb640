add_subdirectory(policy)

quotarig_part(SOURCES peer_table.cc gpu_dispatcher.cc packet_forwarder.cc limiter.cc shared_file.cc
              PUBLIC quotarig_abi quotarig_interposer_support
              PRIVATE quotarig_interposer_ledger quotarig_interposer_limiter_policy)
