"""Each AMD GPU request in a manifest is allocated or rejected, and nothing else is rejected."""

import pytest
from manifest_builders import (
    GPU_LIMITS,
    MANIFEST_TABLE,
    NO_GPU_LIMITS,
    RUNNING,
    assert_rejected,
    get_allocated_mib,
    get_gpu_pod_names,
    get_pods,
    make_container,
    make_controller,
    make_object,
    make_pod,
    make_template,
    run_manifest,
)

ONE_GPU = {"amd.com/gpu": 1}
WHOLE_GPU_MIB = 196592
INFERENCE_SERVICE = make_object(
    "InferenceService", "llm", {"predictor": {"model": {"resources": {"limits": ONE_GPU}}}}
)


def make_claim(kind, name, class_name, **request_fields):
    request = {"name": "r", "exactly": {"deviceClassName": class_name, **request_fields}}
    spec = {"devices": {"requests": [request]}}
    return make_object(kind, name, {"spec": spec} if kind.endswith("Template") else spec)


def make_claim_user(claim_name, key="resourceClaimTemplateName", **spec_fields):
    spec_fields["resourceClaims"] = [{"name": "c", key: claim_name}]
    status = RUNNING if "nodeName" in spec_fields else None
    return make_pod("user", NO_GPU_LIMITS, spec_fields, status=status)


def make_claim_deployment(claim_name):
    template = {"spec": make_claim_user(claim_name)["spec"]}
    return make_object("Deployment", "d", {"replicas": 2, "template": template})


def make_driver_selectors(driver):
    return [{"cel": {"expression": f"device.driver == '{driver}'"}}]


@pytest.mark.parametrize(
    ("kind", "spec"),
    [
        ("InferenceService", INFERENCE_SERVICE["spec"]),
        ("RayCluster", {"workerGroupSpecs": [{"template": make_template()}]}),
        ("Job", {"tasks": [{"replicas": 2, "template": make_template()}]}),
        ("Service", {"template": make_template()}),
        ("TrainJob", {"trainer": {"resourcesPerNode": {"requests": {"amd.com/gpumem": "4k"}}}}),
        ("HelmRelease", {"suspend": True, "values": {"gpu": ONE_GPU}}),
        ("Pipeline", {"resources": {"limits": {"amd.com/gpu": "$(params.gpus)"}}}),
        ("Notebook", {"resources": {"limits": {"amd.com/cpx_nps4": 1}}}),
        ("SparkApplication", {"executor": {"gpu": {"name": "amd.com/gpu", "quantity": 1}}}),
        ("VirtualMachine", {"devices": {"gpus": [{"name": "g", "deviceName": "amd.com/gpu"}]}}),
        ("Workflow", {"podSpecPatch": '{"resources": {"limits": {"amd.com/gpu": 1}}}'}),
        ("TaskQueue", {"template": make_template()}),
        ("AllowList", {"resources": {"limits": ONE_GPU}}),
        ("RayJob", {"resourceClaims": [{"name": "c", "resourceClaimTemplateName": "gpu"}]}),
        ("Deployment", make_template()["spec"]),
        ("Pod", {**make_template(NO_GPU_LIMITS)["spec"], "overhead": ONE_GPU}),
        ("Pod", make_template({"amd.com/MI300X": 1})["spec"]),
        ("Pod", make_template({"amd.com/cpx_nps4": 1})["spec"]),
        ("Pod", make_template({"deviceclass.resource.kubernetes.io/gpu.amd.com": 1})["spec"]),
        ("Pod", {"containers": [{"name": "c", "resources": {"requests": ONE_GPU}}]}),
    ],
)
def test_unsupported_request_is_rejected_with_object_name(quotarig, kind, spec):
    result = run_manifest(quotarig, [make_pod("p"), make_object(kind, "x", spec, namespace="team")])
    assert_rejected(result, "m.yaml:", f'{kind} "x" in namespace "team"')


@pytest.mark.parametrize(
    ("objects", "expected_description"),
    [
        ([make_claim_user("amd")], 'Pod "user"'),
        ([make_claim_user("mi300x-rdma")], 'Pod "user"'),
        ([make_claim_user("rocm-nic", nodeName="other")], 'Pod "user"'),
        ([make_claim_user("gpu", nodeName="other", nodeSelector=ONE_GPU)], 'Pod "user"'),
        ([make_claim_deployment("gpu")], 'Deployment "d"'),
        (
            [
                make_object("Node", "other", {}, status={"capacity": ONE_GPU}),
                make_claim_user("gpu", nodeName="other"),
            ],
            'Pod "user"',
        ),
        ([make_claim("ResourceClaim", "c", "mi300x.example.com")], 'ResourceClaim "c"'),
        ([make_claim_user("shared", "resourceClaimName")], 'Pod "user"'),
        ([make_claim("ResourceClaim", "c", "gpu.amd.com")], 'ResourceClaim "c"'),
        (
            [make_claim("ResourceClaimTemplate", "nic", "gpu.amd.com"), make_claim_user("nic")],
            'Pod "user"',
        ),
        (
            [
                make_object(
                    "DeviceClass", "a.b", {"selectors": make_driver_selectors("gpu.amd.com")}
                ),
                make_claim("ResourceClaim", "c", "a.b"),
            ],
            'ResourceClaim "c"',
        ),
    ],
)
def test_claim_that_may_select_an_amd_gpu_is_rejected(quotarig, objects, expected_description):
    result = run_manifest(quotarig, [make_pod("p"), *objects])
    assert_rejected(result, "resource claims are not supported", expected_description)


NVIDIA_LIMITS = {"nvidia.com/gpu": 1, "nvidia.com/gpumem": "3Gi"}
FINISHED = {"conditions": [{"type": "Succeeded", "status": "True"}]}
TOLERATIONS = [{"key": "amd.com/gpu", "operator": "Exists"}]


@pytest.mark.parametrize(
    "objects",
    [
        [make_pod("x", NVIDIA_LIMITS)],
        [make_pod("x", {"gpu.intel.com/i915": 1, "amd.com/vnic": 8, "amd.com/npu": 1})],
        [make_pod("x", {"amd.com/gpu": 0, "amd.com/gpumem": 1000})],
        [make_pod("x", NO_GPU_LIMITS, {"nodeName": "cpu-1"})],
        [make_pod("x", NO_GPU_LIMITS, {"nodeName": "cpu-1"}, status=RUNNING)],
        [make_pod("x", NO_GPU_LIMITS, {"tolerations": TOLERATIONS, "nodeSelector": ONE_GPU})],
        [make_pod("x", NO_GPU_LIMITS), make_pod("x", NO_GPU_LIMITS)],
        [make_controller("DaemonSet", "x", limits=NO_GPU_LIMITS)],
        [make_object("Deployment", "x", {"replicas": 3})],
        [make_object("Pod", "x", {"containers": [{"name": "c", "limits": {"cpu": 1}}]})],
        [make_object("RayCluster", "x", {"groups": [{"template": make_template(NVIDIA_LIMITS)}]})],
        [
            make_object(
                "RayCluster", "x", {"limits": {"amd.com/gpu": "0"}, "tolerations": TOLERATIONS}
            )
        ],
        [make_object("PyTorchJob", "x", {"template": make_template()}, status=FINISHED)],
        [make_object("JobSet", "x", {"suspend": True, "template": make_template()})],
        [make_object("Node", "x", {}, status={"capacity": ONE_GPU}, labels=ONE_GPU)],
        [make_object("DeviceConfig", "x", {"selector": {"feature.node.kubernetes.io/amd-gpu": 1}})],
        [make_object("CustomResourceDefinition", "x", {"default": {"limits": ONE_GPU}})],
        [make_object("ClusterQueue", "x", {"resources": [{"name": "amd.com/gpu", "count": 8}]})],
        [make_object("Model", "x", {"limits": {"gpu": 1, "gpuType": "h100"}})],
        [make_object("ElasticQuota", "x", {"max": ONE_GPU})],
        [{"kind": "ConfigMap", "data": {"pod.yaml": "limits:\n  amd.com/gpu: 1\n"}}],
        [{"Pulled": "registry.invalid/chart:1"}, None, "notes", {"kind": "List", "items": []}],
        [make_claim("ResourceClaimTemplate", "gpu", "gpu.nvidia.com"), make_claim_user("gpu")],
        [make_claim("ResourceClaim", "c", "vnic.amd.com")],
        [make_claim_user("nvidia-h100")],
        [make_claim_user("compute-domain-channel")],
        [make_claim_user("amd-vnic")],
        [
            make_object(
                "DeviceClass", "mi300x-nic", {"selectors": make_driver_selectors("dra.net")}
            ),
            make_claim("ResourceClaim", "c", "mi300x-nic"),
        ],
        [make_claim_user("single-gpu", nodeName="other"), make_claim_deployment("single-gpu")],
        [make_claim_user("single-gpu", nodeSelector={"nvidia.com/gpu.present": "true"})],
        [make_claim("ResourceClaimTemplate", "c", "dranet")],
        [make_claim("ResourceClaimTemplate", "c", "big"), make_claim_user("c", nodeName="other")],
        [
            make_object(
                "DeviceClass", "big", {"selectors": make_driver_selectors("gpu.nvidia.com")}
            ),
            make_claim("ResourceClaim", "c", "big"),
        ],
    ],
)
def test_object_without_an_amd_gpu_request_is_accepted(quotarig, objects):
    assert get_gpu_pod_names(run_manifest(quotarig, [*objects, make_pod("p")])) == ["p"]


def test_undefined_claim_on_a_declared_node_is_rejected(quotarig):
    objects = [make_pod("p"), make_claim_user("single-gpu", nodeName="n0")]
    result = run_manifest(quotarig, objects, '[[node]]\nname = "n0"\n' + MANIFEST_TABLE)
    assert_rejected(result, "resource claims are not supported", 'Pod "user"')


QUOTA_SPEC = {"hard": {"requests.amd.com/gpu": 0}}


@pytest.mark.parametrize(
    ("kind", "spec", "expected_message"),
    [
        ("ResourceQouta", QUOTA_SPEC, "write `kind: ResourceQuota`"),
        ("resourcequota", {"hard": {"pods": 0}}, "write `kind: ResourceQuota`"),
        ("Quota", QUOTA_SPEC, "write `kind: ResourceQuota`"),
        ("", QUOTA_SPEC, "write `kind: ResourceQuota`"),
        ("LimitsRange", {"limits": [{"type": "Container", "max": ONE_GPU}]}, "kind: LimitRange"),
        ("ResourceQuota", {"hrad": QUOTA_SPEC["hard"]}, "must be in spec.hard"),
    ],
)
def test_misspelled_policy_is_rejected(quotarig, kind, spec, expected_message):
    result = run_manifest(quotarig, [make_pod("p"), make_object(kind, "q", spec)])
    assert_rejected(result, "m.yaml:", '"q"', expected_message)


def test_quota_kind_of_another_api_group_is_ignored(quotarig):
    quota = make_object("HierarchicalResourceQuota", "q", QUOTA_SPEC)
    objects = [make_pod("p"), {**quota, "apiVersion": "hnc.x-k8s.io/v1alpha2"}]
    assert get_allocated_mib(run_manifest(quotarig, objects)) == {"p": 1000}


def test_cluster_without_any_gpu_pod_loads(quotarig):
    dns_pod = make_pod("dns", NO_GPU_LIMITS, {"nodeName": "cpu-1"}, status=RUNNING)
    assert get_allocated_mib(run_manifest(quotarig, [dns_pod])) == {"dns": 0}


def test_json_surrogate_pair_is_decoded(quotarig):
    name = "\U0001f600\\ud83d\\ude00"
    assert get_gpu_pod_names(run_manifest(quotarig, [make_pod(name)])) == [name]


def test_duplicate_label_is_accepted_without_a_gpu_request(quotarig):
    chart = b"""
kind: Service
metadata: {name: s, labels: {app: a, app: a}}
---
{kind: Pod, metadata: {name: p}, spec: {containers: [{name: c}]}}
"""
    quotarig.write_file(chart, "m.yaml")
    assert get_allocated_mib(quotarig.run_scenario(MANIFEST_TABLE)) == {"p": 0}
    quotarig.write_file(
        chart.replace(b"name: c", b"resources: {limits: {amd.com/gpu: 1}}, resources: {}"), "m.yaml"
    )
    assert_rejected(
        quotarig.run_scenario(MANIFEST_TABLE), 'm.yaml:5: the key "resources" is given twice'
    )


@pytest.mark.parametrize(
    ("limits", "expected_mib"),
    [
        ({**GPU_LIMITS, "amd.com/vnic": 1, **NVIDIA_LIMITS}, 1000),
        ({"amd.com/gpumem": 4096, "amd.com/gpucores": 25}, 4096),
        ({"amd.com/gpucores": 25}, WHOLE_GPU_MIB),
        ({"amd.com/gpumem-percentage": 50}, WHOLE_GPU_MIB // 2),
    ],
)
def test_limits_allocate_one_gpu(quotarig, limits, expected_mib):
    assert get_allocated_mib(run_manifest(quotarig, [make_pod("p", limits)])) == {"p": expected_mib}


def test_partition_resource_allocates_whole_partitions(quotarig):
    node = '[[node]]\npartition = "CPX"\nmemory_partition = "NPS4"\n'
    result = run_manifest(quotarig, [make_pod("p", {"amd.com/cpx_nps4": 2})], node + MANIFEST_TABLE)
    assert [device["cu_list"] for device in get_pods(result)["p"]["devices"]] == ["0-37"] * 2


def test_custom_resource_is_allocated_through_its_dependents(quotarig):
    deployment = make_controller("Deployment", "predictor", owner="InferenceService/llm")
    copy = make_object("Workload", "w", {"podSets": [make_template()]}, "Deployment/predictor")
    result = run_manifest(quotarig, [INFERENCE_SERVICE, deployment, copy])
    assert get_gpu_pod_names(result) == ["predictor-0"]
    router = make_pod("router", NO_GPU_LIMITS, owner="InferenceService/llm")
    assert_rejected(run_manifest(quotarig, [INFERENCE_SERVICE, router]), 'InferenceService "llm"')


def test_owner_is_identified_by_uid_among_equal_kinds(quotarig):
    core_service = make_object("Service", "s", {}, uid="1")
    knative_service = make_object("Service", "s", {"template": make_template()}, uid="2")
    deployment = make_controller("Deployment", "d", owner="Service/s")
    deployment["metadata"]["ownerReferences"][0]["uid"] = "2"
    result = run_manifest(quotarig, [core_service, knative_service, deployment])
    assert get_gpu_pod_names(result) == ["d-0"]


def test_renaming_does_not_hide_unsupported_request(quotarig):
    result = run_manifest(
        quotarig, [INFERENCE_SERVICE, make_pod("p")], MANIFEST_TABLE + 'name = "q"\n'
    )
    assert_rejected(result, 'InferenceService "llm"')


def make_limit_range(**bounds):
    return make_object("LimitRange", "r", {"limits": [{"type": "Container", **bounds}]})


def test_limit_range_defaults_apply_in_their_namespace(quotarig):
    objects = [
        make_limit_range(default={"amd.com/gpumem": 500, "amd.com/gpucores": 10}),
        make_pod("defaulted", ONE_GPU),
        make_pod("explicit"),
        make_pod("cpu", NO_GPU_LIMITS),
        make_pod(
            "elsewhere", {"amd.com/gpumem-percentage": 50, "amd.com/gpucores": 10}, namespace="b"
        ),
    ]
    expected = {"defaulted": 500, "explicit": 1000, "cpu": 0, "elsewhere": WHOLE_GPU_MIB // 2}
    assert get_allocated_mib(run_manifest(quotarig, objects)) == expected


def test_limit_range_default_count_gives_a_gpu_to_a_new_pod(quotarig):
    objects = [
        make_limit_range(default=GPU_LIMITS),
        make_object("Pod", "new", {"containers": [make_container({})]}),
        make_pod("live", NO_GPU_LIMITS, status=RUNNING),
    ]
    assert get_allocated_mib(run_manifest(quotarig, objects)) == {"new": 1000, "live": 0}


@pytest.mark.parametrize(("bound", "amount"), [("max", 999), ("min", 1001)])
def test_limit_range_violation_is_rejected(quotarig, bound, amount):
    objects = [make_limit_range(**{bound: {"amd.com/gpumem": amount}}), make_pod("p")]
    assert_rejected(run_manifest(quotarig, objects), f"has a {bound} of {amount}", 'Pod "p"')
