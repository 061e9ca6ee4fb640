add_subdirectory(os)
add_subdirectory(text)
add_subdirectory(serialization)
add_subdirectory(json)
