# The examples in docs/getting-started/examples.md use this build of the example interposer.
# Its directory is also a standalone project.
add_library(toy-interposer MODULE toy-interposer/toy_interposer.c)
set_target_properties(toy-interposer PROPERTIES C_VISIBILITY_PRESET default)
target_link_libraries(toy-interposer PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(quotarig_all toy-interposer)
