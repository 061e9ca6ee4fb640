quotarig_part(
  SOURCES container.cc inherited_fds.cc mount_table.cc namespaces.cc
  PUBLIC quotarig_harness_support_os)

add_executable(quotarig-init init_main.cc)
target_link_libraries(quotarig-init PRIVATE quotarig_harness_backend_container)
target_compile_options(quotarig-init PRIVATE -fno-exceptions)
quotarig_install(quotarig-init ${QUOTARIG_PRIVATE_DIR})
