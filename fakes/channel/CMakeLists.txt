quotarig_part(SOURCES client.cc device_socket.cc telemetry_client.cc PUBLIC quotarig_base
              PRIVATE quotarig_fakes_common Threads::Threads)
