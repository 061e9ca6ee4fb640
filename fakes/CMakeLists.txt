add_subdirectory(channel)
add_subdirectory(common)
add_subdirectory(hsa)
add_subdirectory(hip)
