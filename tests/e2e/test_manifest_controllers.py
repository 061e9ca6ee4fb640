"""The pods that result from the controllers, owner chains and namespaces in a manifest."""

import json

import pytest
from conftest import FIRST_FIT_COMMAND, format_pod
from manifest_builders import (
    MANIFEST_TABLE,
    NO_GPU_LIMITS,
    RUNNING,
    assert_rejected,
    get_allocated_mib,
    get_gpu_pod_names,
    get_pods,
    make_controller,
    make_object,
    make_pod,
    make_template,
    run_manifest,
    write_manifest,
)

THREE_NODES = "[[node]]\n[[node]]\n[[node]]\ngpus = 0\n"
COMPLETE = {"conditions": [{"type": "Complete", "status": "True"}]}
DEPLOYMENT = make_controller("Deployment", "web", 2)
REPLICA_SET = make_controller("ReplicaSet", "web-5d9c", 2, owner="Deployment/web")
OLD_REPLICA_SET = make_controller("ReplicaSet", "web-77f", 0, owner="Deployment/web")
WEB_PODS = [make_pod(f"web-5d9c-{suffix}", owner="ReplicaSet/web-5d9c") for suffix in "ab"]
WEB_POD_NAMES = ["web-5d9c-a", "web-5d9c-b"]


def make_job(name="j", owner=None, status=None, **spec):
    return make_object("Job", name, {"template": make_template(), **spec}, owner, status)


def make_cron_job(**spec):
    job_spec = {"parallelism": 2, "template": make_template()}
    return make_object("CronJob", "c", {"jobTemplate": {"spec": job_spec}, **spec})


def make_group_spec(**templates):
    group = {"size": 3, "workerTemplate": make_template(), **templates}
    return {"replicas": 2, "leaderWorkerTemplate": group}


def make_daemon_set(**spec_fields):
    return make_object("DaemonSet", "d", {"template": make_template(**spec_fields)})


def make_affinity(key, operator, *values, match="matchExpressions"):
    terms = [{match: [{"key": key, "operator": operator, "values": values}]}]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    return {"affinity": {"nodeAffinity": required}}


def get_nodes(result):
    return {name: pod_result["node"] for name, pod_result in get_pods(result).items()}


@pytest.mark.parametrize(
    ("objects", "expected_names"),
    [
        ([DEPLOYMENT, REPLICA_SET, OLD_REPLICA_SET, *WEB_PODS], WEB_POD_NAMES),
        ([*WEB_PODS, OLD_REPLICA_SET, REPLICA_SET, DEPLOYMENT], WEB_POD_NAMES),
        ([DEPLOYMENT, *WEB_PODS], WEB_POD_NAMES),
        ([REPLICA_SET, *WEB_PODS], WEB_POD_NAMES),
        ([DEPLOYMENT, REPLICA_SET], ["web-5d9c-0", "web-5d9c-1"]),
        ([DEPLOYMENT, OLD_REPLICA_SET], ["web-0", "web-1"]),
        ([DEPLOYMENT, REPLICA_SET, WEB_PODS[0]], ["web-5d9c-1", "web-5d9c-a"]),
        (
            [make_controller("StatefulSet", "s", 3), make_pod("s-1", owner="StatefulSet/s")],
            ["s-0", "s-1", "s-2"],
        ),
        (
            [DEPLOYMENT, make_pod("evicted", owner="Deployment/web", status={"phase": "Failed"})],
            ["web-0", "web-1"],
        ),
        (
            [DEPLOYMENT, make_pod("p", owner="ReplicaSet/web-5d9c", namespace="other")],
            ["p", "web-0", "web-1"],
        ),
        ([make_pod("p", deletionTimestamp="2026-01-01T00:00:00Z", status=RUNNING)], ["p"]),
        ([make_controller("ReplicationController", "r", 2)], ["r-0", "r-1"]),
        ([make_pod("a", owner="Pod/b"), make_pod("b", owner="Pod/a")], ["a", "b"]),
        ([make_pod("p", uid="1"), make_pod("p", uid="1")], ["p"]),
    ],
)
def test_owner_chain_allocates_each_pod_once(quotarig, objects, expected_names):
    assert get_gpu_pod_names(run_manifest(quotarig, objects)) == expected_names


def test_owners_are_resolved_across_manifests(quotarig):
    write_manifest(quotarig, WEB_PODS, "pods.yaml")
    result = run_manifest(
        quotarig, [DEPLOYMENT], MANIFEST_TABLE + '[[pod]]\nmanifest = "pods.yaml"\n'
    )
    assert get_gpu_pod_names(result) == WEB_POD_NAMES


@pytest.mark.parametrize(
    ("objects", "expected_names"),
    [
        ([make_job(suspend=True)], []),
        ([make_job(suspend=False)], ["j-0"]),
        ([make_job(status=COMPLETE)], []),
        ([make_job(status={"conditions": [{"type": "Failed", "status": "True"}]})], []),
        ([make_job(parallelism=3, completions=5, status={"succeeded": 3})], ["j-0", "j-1"]),
        ([make_job(), make_pod("j-x", owner="Job/j", status={"phase": "Succeeded"})], []),
        ([make_job(), make_pod("j-x", owner="Job/j", status=RUNNING)], ["j-x"]),
        ([make_cron_job()], ["c-0", "c-1"]),
        ([make_cron_job(suspend=True)], []),
        ([make_cron_job(), make_job("c-291", "CronJob/c", COMPLETE)], ["c-0", "c-1"]),
        ([make_cron_job(), make_job("c-291", "CronJob/c")], ["c-291-0"]),
        ([make_cron_job(suspend=True), make_job("c-291", "CronJob/c")], ["c-291-0"]),
        ([make_cron_job(), make_pod("c-291-x", owner="Job/c-291")], ["c-291-x"]),
    ],
)
def test_job_allocates_only_its_active_pods(quotarig, objects, expected_names):
    result = run_manifest(quotarig, [*objects, make_pod("other", NO_GPU_LIMITS)])
    assert get_gpu_pod_names(result) == expected_names


GROUP_POD_NAMES = ["l-0", "l-0-1", "l-0-2", "l-1", "l-1-1", "l-1-2"]
LEADER_WORKER_SET = make_object("LeaderWorkerSet", "l", make_group_spec())
LEADER_SET = make_controller("StatefulSet", "l", 2, owner="LeaderWorkerSet/l")
WORKER_SETS = [
    make_controller(
        "StatefulSet", name, 2, spec_fields={"ordinals": {"start": 1}}, owner=f"Pod/{name}"
    )
    for name in ("l-0", "l-1")
]
GROUP_PODS = [
    make_pod(name, owner="StatefulSet/" + name.rsplit("-", 1)[0]) for name in GROUP_POD_NAMES
]


@pytest.mark.parametrize(
    "objects",
    [
        [LEADER_WORKER_SET],
        [LEADER_WORKER_SET, LEADER_SET],
        [LEADER_WORKER_SET, LEADER_SET, *WORKER_SETS],
        [LEADER_WORKER_SET, LEADER_SET, *WORKER_SETS, *GROUP_PODS],
        [LEADER_WORKER_SET, *GROUP_PODS],
        [LEADER_WORKER_SET, *GROUP_PODS[:2]],
        [LEADER_SET, *WORKER_SETS, *GROUP_PODS],
    ],
)
def test_leader_worker_set_allocates_each_group_member_once(quotarig, objects):
    assert get_allocated_mib(run_manifest(quotarig, objects)) == dict.fromkeys(
        GROUP_POD_NAMES, 1000
    )


def test_leader_uses_the_leader_template(quotarig):
    spec = make_group_spec(leaderTemplate=make_template(NO_GPU_LIMITS))
    result = run_manifest(quotarig, [make_object("LeaderWorkerSet", "l", spec)])
    assert get_allocated_mib(result) == {**dict.fromkeys(GROUP_POD_NAMES, 1000), "l-0": 0, "l-1": 0}


def test_disaggregated_set_allocates_each_role_of_each_slice(quotarig):
    role_spec = {"leaderWorkerTemplate": {"workerTemplate": make_template()}}
    roles = [{"name": name, "spec": role_spec} for name in ("decode", "prefill")]
    result = run_manifest(
        quotarig, [make_object("DisaggregatedSet", "d", {"slices": 2, "roles": roles})]
    )
    assert get_gpu_pod_names(result) == ["d-decode-0", "d-decode-1", "d-prefill-0", "d-prefill-1"]


def test_oversized_leader_worker_set_is_rejected(quotarig):
    spec = {**make_group_spec(size=100_000), "replicas": 100_000}
    result = run_manifest(quotarig, [make_object("LeaderWorkerSet", "l", spec)])
    assert_rejected(result, "too many pods", 'LeaderWorkerSet "l"')


@pytest.mark.parametrize(
    ("spec_fields", "expected_nodes"),
    [
        ({}, {"d-0": "n0", "d-1": "n1", "d-2": None}),
        ({"nodeSelector": {"kubernetes.io/hostname": "n1"}}, {"d-0": "n1"}),
        ({"nodeSelector": {"accelerator": "mi300x"}}, {"d-0": "n0", "d-1": "n1"}),
        (make_affinity("kubernetes.io/hostname", "NotIn", "n0", "n2"), {"d-0": "n1"}),
    ],
)
def test_daemon_set_has_one_pod_on_each_selected_node(quotarig, spec_fields, expected_nodes):
    result = run_manifest(quotarig, [make_daemon_set(**spec_fields)], THREE_NODES + MANIFEST_TABLE)
    assert get_nodes(result) == expected_nodes


def test_daemon_set_uses_the_labels_of_node_objects(quotarig):
    nodes = [make_object("Node", f"n{i}", {}, labels={"tier": str(i)}) for i in range(3)]
    scenario = THREE_NODES + MANIFEST_TABLE
    result = run_manifest(
        quotarig, [*nodes, make_daemon_set(**make_affinity("tier", "Lt", "1"))], scenario
    )
    assert get_nodes(result) == {"d-0": "n0"}
    result = run_manifest(quotarig, [*nodes, make_daemon_set(nodeSelector={"tier": "9"})], scenario)
    assert_rejected(result, "matches no [[node]]", 'DaemonSet "d"')


def test_pending_daemon_pod_stays_on_its_node(quotarig):
    affinity = make_affinity("metadata.name", "In", "n1", match="matchFields")
    objects = [make_daemon_set(), make_pod("d-x", spec_fields=affinity, owner="DaemonSet/d")]
    assert get_nodes(run_manifest(quotarig, objects, THREE_NODES + MANIFEST_TABLE)) == {"d-x": "n1"}


def test_pinned_pod_waits_for_its_own_node(quotarig):
    blocker = '[[pod]]\nname = "{}"\nstop = "{}"\nlimits = {{ "amd.com/gpu" = 1 }}\n'
    scenario = THREE_NODES + blocker.format("a", "3s") + blocker.format("b", "2s")
    daemon_set = make_daemon_set(nodeSelector={"kubernetes.io/hostname": "n0"})
    result = run_manifest(quotarig, [daemon_set], scenario + MANIFEST_TABLE + 'start = "1s"\n')
    assert get_nodes(result) == {"a": "n0", "b": "n1", "d-0": "n0"}


def test_external_allocator_receives_the_node_of_a_daemon_pod(quotarig):
    write_manifest(quotarig, [make_daemon_set()])
    result = quotarig.run_scenario(THREE_NODES + MANIFEST_TABLE, "--allocator", FIRST_FIT_COMMAND)
    assert get_nodes(result) == {"d-0": "n0", "d-1": "n1", "d-2": None}


def test_external_allocator_that_ignores_the_node_of_a_daemon_pod_fails(quotarig):
    write_manifest(quotarig, [make_daemon_set(nodeSelector={"kubernetes.io/hostname": "n1"})])
    devices = [{"id": "n0-gpu0", "memory_mib": 1000, "cu_list": "0-29"}]
    response = json.dumps({"node": "n0", "containers": [{"devices": devices}]})
    allocator = f"read -r request; echo '{response}'"
    result = quotarig.run_scenario(THREE_NODES + MANIFEST_TABLE, "--allocator", allocator)
    assert result.returncode == 1
    assert "d-0 must run on node n1" in result.stdout


@pytest.mark.parametrize(
    ("objects", "expected_names"),
    [
        ([make_pod("p", namespace="a"), make_pod("q", namespace="b")], ["p", "q"]),
        ([make_pod("p", namespace="a"), make_pod("p")], ["p.a", "p.default"]),
        (
            [
                make_controller("Deployment", "w", 2, namespace="a"),
                make_controller("Deployment", "w"),
            ],
            ["w-0.a", "w-0.default", "w-1.a"],
        ),
        ([make_controller("Deployment", "j"), make_job()], ["j-0.deployment", "j-0.job"]),
        ([make_pod(None, generateName="g-")] * 3, ["g", "g.2", "g.3"]),
        (
            [make_pod("x" * 253, namespace=name) for name in "ab"],
            ["x" * 253 + ".a", "x" * 253 + ".b"],
        ),
    ],
)
def test_colliding_pod_names_are_qualified(quotarig, objects, expected_names):
    assert get_gpu_pod_names(run_manifest(quotarig, objects)) == expected_names


def test_gpu_object_that_is_defined_twice_is_rejected(quotarig):
    assert_rejected(run_manifest(quotarig, [make_pod("p")] * 2), 'there is already a pod "p"')


def test_name_selects_an_object_by_namespace(quotarig):
    objects = [make_pod("p", namespace="a"), make_pod("p", {"amd.com/gpumem": 7}, namespace="b")]
    assert get_allocated_mib(
        run_manifest(quotarig, objects, MANIFEST_TABLE + 'name = "p.b"\n')
    ) == {"p.b": 7}
    result = run_manifest(quotarig, objects, MANIFEST_TABLE + 'name = "p"\n')
    assert_rejected(result, '"p" is ambiguous: write "p.a.pod" or "p.b.pod"')


def test_name_selects_an_owner_whose_pods_are_listed(quotarig):
    scenario = MANIFEST_TABLE + 'name = "web"\nreplicas = 3\n'
    result = run_manifest(quotarig, [DEPLOYMENT, REPLICA_SET, *WEB_PODS], scenario)
    assert get_gpu_pod_names(result) == ["web-0", "web-1", "web-2"]


def make_live_pod(name, node, limits=None, **options):
    limits = limits or {"amd.com/gpu": 1}
    return make_pod(name, limits, {"nodeName": node}, status=RUNNING, **options)


def test_live_pod_without_annotations_is_allocated_on_its_node_first(quotarig):
    live_pod = make_live_pod("live", "n0")
    live_pod["spec"]["containers"][0]["securityContext"] = {"privileged": True}
    result = run_manifest(quotarig, [live_pod], THREE_NODES + format_pod("new") + MANIFEST_TABLE)
    assert get_nodes(result) == {"new": "n1", "live": "n0"}


def test_live_pods_of_another_cluster_are_rescheduled(quotarig):
    annotations = {"hami.io/amd-devices-allocated": "GPU-1,AMD Instinct MI300X,196592,304:;"}
    objects = [make_live_pod("a", "gpu-1", annotations=annotations), make_live_pod("b", "gpu-2")]
    result = run_manifest(quotarig, objects, THREE_NODES + MANIFEST_TABLE)
    assert get_nodes(result) == {"a": "n0", "b": "n1"}


def test_live_gpu_pod_on_an_omitted_node_is_rejected(quotarig):
    result = run_manifest(quotarig, [make_live_pod("a", "n0"), make_live_pod("b", "gpu-2")])
    assert_rejected(result, 'no node matches "gpu-2"', 'Pod "b"')


def test_cluster_dump_with_thousands_of_pods_runs_steps_only_in_gpu_pods(quotarig):
    others = [make_live_pod(f"p{i}", f"cpu-{i % 50}", NO_GPU_LIMITS) for i in range(3000)]
    proxy = make_live_pod("proxy", "n0", NO_GPU_LIMITS)
    dump = {"kind": "List", "items": [*others, proxy, DEPLOYMENT, REPLICA_SET, *WEB_PODS]}
    quotarig.write_file(json.dumps(dump).encode(), "m.yaml")
    result = quotarig.run_scenario(
        MANIFEST_TABLE + 'process = [{ steps = [{ call = "hipMalloc", size = 1 }] }]'
    )
    process_counts = {
        name: len(pod_result["processes"]) for name, pod_result in get_pods(result).items()
    }
    assert process_counts == {"proxy": 0, "web-5d9c-a": 1, "web-5d9c-b": 1}
