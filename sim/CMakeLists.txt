quotarig_part(SOURCES contention.cc engine.cc cu_occupancy.cc gpu.cc link.cc execution_rates.cc rate_cache.cc
                      package.cc partition.cc queue.cc run_list.cc
              PUBLIC quotarig_base)
