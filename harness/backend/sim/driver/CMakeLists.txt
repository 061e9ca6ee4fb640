quotarig_part(
  SOURCES gpu_device.cc client.cc client_queue.cc kernel_catalog.cc socket_server.cc telemetry.cc armed_faults.cc
  PUBLIC quotarig_harness_backend_host)
