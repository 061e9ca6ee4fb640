quotarig_part(
  SOURCES addresses.cc scenario_builder.cc events.cc exec.cc expectations.cc flatten.cc step_validator.cc includes.cc
          kernels.cc launch_list.cc matrix.cc nodes.cc pods.cc loader.cc steps.cc kubernetes/binding.cc
          kubernetes/workloads.cc kubernetes/resource_claims.cc kubernetes/controllers.cc
          kubernetes/fields.cc kubernetes/gpu_names.cc
          kubernetes/gpu_requests.cc kubernetes/object_store.cc
          kubernetes/owner_references.cc kubernetes/pod_template.cc kubernetes/pod_counts.cc
          kubernetes/pod_names.cc kubernetes/quotas.cc
          kubernetes/selectors.cc kubernetes/node_annotation.cc
  PUBLIC quotarig_harness_scenario_schema
  PRIVATE quotarig_abi quotarig_harness_support_json fmt::fmt)
