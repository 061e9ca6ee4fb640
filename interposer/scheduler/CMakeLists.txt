quotarig_part(SOURCES admission.cc balanced_mask_policy.cc cluster.cc cu_allocator.cc
                      environment.cc fit.cc pod_fitter.cc preferences.cc topology.cc node_free_capacity.cc
              PUBLIC quotarig_base)
