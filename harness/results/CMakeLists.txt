add_subdirectory(evaluation)
add_subdirectory(report)
add_subdirectory(timeline)
add_subdirectory(record)
