"""ResourceQuotas in manifests."""

import pytest
from conftest import format_expect, format_pod
from manifest_builders import (
    GPU_LIMITS,
    MANIFEST_TABLE,
    NO_GPU_LIMITS,
    RUNNING,
    assert_rejected,
    get_allocated_mib,
    make_controller,
    make_object,
    make_pod,
    run_manifest,
    write_manifest,
)

ONE_GPU_QUOTA = {"requests.amd.com/gpu": 1}


def make_quota(hard, name="q", namespace=None, **spec):
    return make_object("ResourceQuota", name, {"hard": hard, **spec}, namespace=namespace)


def get_pending_names(result):
    return [name for name, mib in get_allocated_mib(result).items() if mib is None]


# Each pod has two GPUs, with 1000 MiB and 10 % (30 CUs) of each.
@pytest.mark.parametrize(
    ("hard", "expected_placed_count"),
    [
        ({"limits.amd.com/gpumem": 3999}, 1),
        ({"limits.amd.com/gpumem": "4k"}, 2),
        ({"limits.amd.com/gpumem": "1M"}, 3),
        ({"requests.amd.com/gpumem": 2000}, 2),
        ({"requests.amd.com/gpu": 5}, 2),
        ({"limits.amd.com/gpu": 2}, 1),
        ({"amd.com/gpu": 0}, 0),
        ({"limits.amd.com/gpucores": 80}, 2),
        ({"requests.amd.com/gpucores": 20}, 2),
        ({"pods": 1}, 1),
        ({"requests.nvidia.com/gpu": 0, "requests.amd.com/vnic": 0, "limits.memory": "1Ti"}, 3),
    ],
)
def test_quota_limits_the_placed_pods(quotarig, hard, expected_placed_count):
    deployment = make_controller("Deployment", "w", 3, {**GPU_LIMITS, "amd.com/gpu": 2})
    result = run_manifest(
        quotarig, [deployment, make_quota(hard)], "[[node]]\ngpus = 2\n" + MANIFEST_TABLE
    )
    assert get_pending_names(result) == ["w-0", "w-1", "w-2"][expected_placed_count:]


def test_whole_gpu_request_counts_against_a_memory_quota(quotarig):
    objects = [make_quota({"limits.amd.com/gpumem": 20000}), make_pod("p", {"amd.com/gpu": 1})]
    assert get_pending_names(run_manifest(quotarig, objects)) == ["p"]


def test_quota_applies_only_to_gpu_pods_of_its_namespace(quotarig):
    objects = [
        make_quota({"requests.amd.com/gpu": 9}, "loose", "a"),
        make_quota(ONE_GPU_QUOTA, "tight", "a"),
        make_controller("Deployment", "a", 2, namespace="a"),
        make_controller("Deployment", "b", 2, namespace="b"),
        make_pod("cpu", NO_GPU_LIMITS, namespace="a"),
    ]
    assert get_pending_names(run_manifest(quotarig, objects)) == ["a-1"]


def test_quota_spans_manifests_and_is_released_when_a_pod_ends(quotarig):
    write_manifest(quotarig, [make_quota(ONE_GPU_QUOTA)], "quota.yaml")
    scenario = (
        format_pod("first", extra='stop = "2s"')
        + MANIFEST_TABLE
        + '[[pod]]\nmanifest = "quota.yaml"\n'
    )
    scenario += format_expect("reasons", 'at = "1s"\nequals = ["ResourceQuotaNotFit"]')
    scenario += format_expect("pending_s", 'equals = "2s"')
    assert get_pending_names(run_manifest(quotarig, [make_pod("p")], scenario)) == []


def test_live_pods_count_against_a_quota_but_never_wait_for_it(quotarig):
    live_pods = [make_pod(name, spec_fields={"nodeName": "n0"}, status=RUNNING) for name in "ab"]
    result = run_manifest(quotarig, [make_quota(ONE_GPU_QUOTA), make_pod("new"), *live_pods])
    assert get_pending_names(result) == ["new"]


PRIORITY_EXPRESSION = {"scopeName": "PriorityClass", "operator": "In", "values": ["low"]}


@pytest.mark.parametrize(
    ("scope_fields", "expected_pending_names"),
    [
        ({"scopeSelector": {"matchExpressions": [PRIORITY_EXPRESSION]}}, ["low"]),
        ({"scopes": ["Terminating"]}, ["timed"]),
        ({"scopes": ["NotTerminating", "BestEffort"]}, ["low"]),
        ({"scopes": ["NotBestEffort"]}, ["burstable"]),
    ],
)
def test_scoped_quota_applies_to_matching_pods(quotarig, scope_fields, expected_pending_names):
    objects = [
        make_quota({"requests.amd.com/gpu": 0}, **scope_fields),
        make_pod("low", spec_fields={"priorityClassName": "low"}),
        make_pod("timed", spec_fields={"activeDeadlineSeconds": 60}),
        make_pod("burstable", {**GPU_LIMITS, **NO_GPU_LIMITS}),
    ]
    assert get_pending_names(run_manifest(quotarig, objects)) == expected_pending_names


def test_invalid_quota_quantity_is_rejected(quotarig):
    result = run_manifest(quotarig, [make_quota({"limits.amd.com/gpumem": "16Gi"}), make_pod("p")])
    assert_rejected(result, "counts MiB", 'ResourceQuota "q"')
