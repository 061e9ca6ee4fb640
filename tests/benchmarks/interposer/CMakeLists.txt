quotarig_benchmark(interposer_benchmark SOURCES interposer_benchmark.cc
                   LIBRARIES quotarig_abi quotarig_base stub_hip stub_hsa)
target_compile_definitions(interposer_benchmark PRIVATE
                           INTERPOSER="$<TARGET_FILE:quotarig-interposer>")
add_dependencies(interposer_benchmark quotarig-interposer)
