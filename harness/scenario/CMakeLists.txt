# Loading is fast at -O1, and full optimization would only slow the build.
add_compile_options($<$<CONFIG:Release>:-O1>)

add_subdirectory(model)
add_subdirectory(document)
add_subdirectory(schema)
add_subdirectory(loader)
