"""A custom resource loads only if the objects that it owns account for all of its GPU pods."""

import pytest
from manifest_builders import (
    NO_GPU_LIMITS,
    assert_rejected,
    get_gpu_pod_names,
    make_controller,
    make_object,
    make_pod,
    make_template,
    run_manifest,
)

TEMPLATE = make_template()
RESOURCES = {"resources": {"limits": {"amd.com/gpu": 1}}}
SPARK_GPU = {"gpu": {"name": "amd.com/gpu", "quantity": 1}}
TWO_CONTAINERS = {"spec": {"containers": [RESOURCES, RESOURCES], "initContainers": [RESOURCES]}}


def make_group(replicas, template=TEMPLATE, **fields):
    return {"replicas": replicas, "template": template, **fields}


def make_ray_spec(head_template, *worker_groups):
    return {"headGroupSpec": {"template": head_template}, "workerGroupSpecs": worker_groups}


def make_condition_status(condition_type):
    return {"conditions": [{"type": condition_type, "status": "True"}]}


@pytest.mark.parametrize(
    ("kind", "spec", "pod_count"),
    [
        ("Rollout", make_group(3), 3),
        ("CloneSet", make_group(2, TWO_CONTAINERS), 2),
        ("RayCluster", make_ray_spec(TEMPLATE, make_group(4)), 5),
        ("RayCluster", make_ray_spec(make_template(NO_GPU_LIMITS), make_group(2, numOfHosts=2)), 4),
        ("RayCluster", make_ray_spec(TEMPLATE, make_group(0), make_group(0, minReplicas=2)), 3),
        ("PyTorchJob", {"specs": {"Master": {"template": TEMPLATE}, "Worker": make_group(2)}}, 3),
        (
            "JobSet",
            {"jobs": [make_group(2, {"spec": {"parallelism": 3, "template": TEMPLATE}})]},
            6,
        ),
        ("InferenceService", {"predictor": {"minReplicas": 2, "model": RESOURCES}}, 2),
        ("LLMInferenceService", make_group(2, prefill=make_group(3)), 5),
        ("TrainJob", {"trainer": {"numNodes": 3, **RESOURCES}}, 3),
        ("SparkApplication", {"driver": SPARK_GPU, "executor": {"instances": 2, **SPARK_GPU}}, 3),
        ("Workflow", {"parallelism": 9, "templates": [{"container": RESOURCES}] * 2}, 1),
    ],
)
def test_custom_resource_needs_all_declared_pods(quotarig, kind, spec, pod_count):
    names = [f"p{index}" for index in range(pod_count)]
    objects = [make_object(kind, "x", spec), *(make_pod(name, owner=f"{kind}/x") for name in names)]
    assert get_gpu_pod_names(run_manifest(quotarig, objects)) == names
    objects[-1]["status"] = {"phase": "Failed"}
    assert_rejected(run_manifest(quotarig, objects), f'{kind} "x"')
    assert_rejected(run_manifest(quotarig, objects[:-1]), f'{kind} "x"')


@pytest.mark.parametrize("spec", [make_group(1), {"template": TEMPLATE}])
def test_old_replica_set_accounts_for_no_pod(quotarig, spec):
    objects = [
        make_object("Rollout", "r", spec),
        make_controller("ReplicaSet", "old", 0, owner="Rollout/r"),
    ]
    assert_rejected(run_manifest(quotarig, objects), 'Rollout "r"')
    objects.append(make_controller("ReplicaSet", "new", owner="Rollout/r"))
    assert get_gpu_pod_names(run_manifest(quotarig, objects)) == ["new-0"]


def test_complete_job_counts_for_its_owner_and_failed_job_does_not(quotarig):
    def make_objects(condition_type):
        status = make_condition_status(condition_type)
        return [
            make_object("JobSet", "s", {"jobs": [make_group(2, {"spec": {"template": TEMPLATE}})]}),
            make_object("Job", "a", {"template": TEMPLATE}, "JobSet/s"),
            make_object("Job", "b", {"template": TEMPLATE}, "JobSet/s", status),
        ]

    assert get_gpu_pod_names(run_manifest(quotarig, make_objects("Complete"))) == ["a-0"]
    assert_rejected(
        run_manifest(quotarig, make_objects("Failed")), "2 pods", "only 1", 'JobSet "s"'
    )


def test_succeeded_pod_counts_only_for_a_batch_owner(quotarig):
    def make_objects(kind):
        return [
            make_object(kind, "x", make_group(2)),
            make_pod("running", owner=f"{kind}/x"),
            make_pod("done", owner=f"{kind}/x", status={"phase": "Succeeded"}),
        ]

    assert get_gpu_pod_names(run_manifest(quotarig, make_objects("PyTorchJob"))) == ["running"]
    assert_rejected(run_manifest(quotarig, make_objects("CloneSet")), 'CloneSet "x"')


def test_custom_resource_that_is_scaled_to_zero_loads(quotarig):
    objects = [
        make_object("Configuration", "c", {"template": TEMPLATE}),
        make_object("Revision", "r", TEMPLATE["spec"], "Configuration/c"),
        make_controller("Deployment", "d", 0, owner="Revision/r"),
        make_object("Rollout", "stopped", make_group(0)),
        make_pod("p"),
    ]
    assert get_gpu_pod_names(run_manifest(quotarig, objects)) == ["p"]


def test_zero_replicas_do_not_hide_another_component(quotarig):
    release = make_object("HelmRelease", "x", {"values": {"replicas": 0, "worker": RESOURCES}})
    assert_rejected(run_manifest(quotarig, [release, make_pod("p")]), 'HelmRelease "x"')


@pytest.mark.parametrize(
    "spec",
    [
        {"resources": [{"name": "amd.com/gpu", "value": 2}]},
        {"resources": {"type": "amd.com/gpu", "num": 2}},
        {"resourceName": "amd.com/gpu", "replicas": 2},
        {"devices": ["amd.com/cpx_nps4"]},
        {"resources": ["amd.com/gpu=2"]},
        {"args": ["--limits=cpu=1,amd.com/gpumem=4096"]},
        {"set": r"resources.limits.amd\.com/gpu=1"},
        {"conf": {"spark.executor.resource.gpu.vendor": "amd.com"}},
        {"gpus": 4, "gpuVendor": "amd"},
        {"accelerator": "MI300X:8"},
        {"resourceProfile": "amd-gpu-mi300x:1"},
        {"podSpecPatch": '{"limits":{"amd.com/cpx_nps4":1}}'},
        {"podSpecPatch": "limits:\n  amd.com/gpucores: '{{inputs.cores}}'"},
        {"values": "requestGPUType: amd.com/gpu\nrequestGPU: 1"},
        {"patch": [{"path": "/spec/containers/0/resources/limits/amd.com~1gpu", "value": 1}]},
        {"services": {"label": RESOURCES}},
    ],
)
def test_request_in_any_spelling_is_rejected(quotarig, spec):
    assert_rejected(
        run_manifest(quotarig, [make_pod("p"), make_object("Foo", "x", spec)]), 'Foo "x"'
    )


@pytest.mark.parametrize(
    ("kind", "spec"),
    [
        ("Foo", {"resources": [{"name": "amd.com/gpu", "value": 0}, "amd.com/gpu=0"]}),
        ("Foo", {"resources": [{"name": "amd.com/vnic", "value": 1}, "nvidia.com/gpu=1"]}),
        ("Foo", {"executor.gpu.vendor": "amd.com", "executor.gpu.amount": "0"}),
        ("Foo", {"gpus": 0, "gpuVendor": "amd", "gpuImage": "amd/gpu-operator"}),
        ("Foo", {"gpu": {"vendor": "nvidia.com", "arch": "amd64", "memory": "512Mi"}}),
        ("Foo", {"flags": ["amd.com/gpu=true:NoSchedule", "amd.com/gpu.vram=192G"]}),
        ("Foo", {"patch": "tolerations:\n- key: amd.com/gpu\nlimits: {cpu: 1}"}),
        ("Foo", {"affinity": {"terms": [{"values": ["amd.com/gpu"]}]}}),
        ("Foo", {"notes": "Set amd.com/gpu in limits. See https://amd.com/gpu"}),
        ("Foo", {"containers": [{"image": "plugin", "args": ["--resource-name=amd.com/gpu"]}]}),
        ("VerticalPodAutoscaler", {"policies": [{"maxAllowed": {"amd.com/gpu": 1}}]}),
        ("NodeFeature", {"features": {"elements": {"amd.com/gpu": "8"}}}),
        ("HardwareProfile", {"identifiers": [{"identifier": "amd.com/gpu", "defaultCount": 1}]}),
        ("ClusterServingRuntime", TEMPLATE["spec"]),
        ("PodTemplate", TEMPLATE["spec"]),
    ],
)
def test_mention_that_requests_no_amd_gpu_is_accepted(quotarig, kind, spec):
    objects = [make_pod("p"), make_object(kind, "x", spec)]
    assert get_gpu_pod_names(run_manifest(quotarig, objects)) == ["p"]


@pytest.mark.parametrize(
    ("template_kind", "make_user_spec"),
    [
        ("ClusterServingRuntime", lambda name: {"model": {"runtime": name}}),
        ("ClusterServingRuntime", lambda name: {"model": {"modelFormat": {"name": name}}}),
        ("ClusterTrainingRuntime", lambda name: {"runtimeRef": {"name": name}}),
        ("ClusterWorkflowTemplate", lambda name: {"workflowTemplateRef": {"name": name}}),
    ],
)
def test_reference_to_a_gpu_template_is_a_request(quotarig, template_kind, make_user_spec):
    formats = [{"name": "gpu", "autoSelect": True}]
    template = make_object(template_kind, "gpu", {**RESOURCES, "supportedModelFormats": formats})

    def run_user(name):
        user = make_object("Foo", "x", make_user_spec(name), namespace="team")
        return run_manifest(quotarig, [user, template, make_pod("p")])

    assert_rejected(run_user("gpu"), 'Foo "x"')
    assert get_gpu_pod_names(run_user("cpu")) == ["p"]
