# The layers, lowest first. A part can depend only on those that are declared before it.
add_subdirectory(support)
add_subdirectory(scenario)
add_subdirectory(results/run_log)  # the workload fills it
add_subdirectory(workload)
add_subdirectory(results)
add_subdirectory(backend)
add_subdirectory(runner)
add_subdirectory(tools)
add_subdirectory(cli)
