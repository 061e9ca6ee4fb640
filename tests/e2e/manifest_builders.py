"""Builds Kubernetes objects for the manifest tests, and runs scenarios that use them."""

import json

MANIFEST_TABLE = '[[pod]]\nmanifest = "m.yaml"\n'
GPU_LIMITS = {"amd.com/gpu": 1, "amd.com/gpumem": 1000, "amd.com/gpucores": 10}
NO_GPU_LIMITS = {"cpu": "500m"}
RUNNING = {"phase": "Running"}


def make_container(limits=GPU_LIMITS, name="app", **fields):
    return {"name": name, "resources": {"limits": limits}, **fields}


def make_template(limits=GPU_LIMITS, **spec_fields):
    return {"spec": {"containers": [make_container(limits)], **spec_fields}}


def make_object(kind, name, spec, owner=None, status=None, **metadata):
    """`owner` is "KIND/NAME"."""
    if owner:
        owner_kind, owner_name = owner.split("/")
        metadata["ownerReferences"] = [{"kind": owner_kind, "name": owner_name, "controller": True}]
    return {"kind": kind, "metadata": {"name": name, **metadata}, "spec": spec, "status": status}


def make_pod(name, limits=GPU_LIMITS, spec_fields=None, **options):
    return make_object("Pod", name, make_template(limits, **spec_fields or {})["spec"], **options)


def make_controller(kind, name, replicas=1, limits=GPU_LIMITS, spec_fields=None, **options):
    spec = {"replicas": replicas, "template": make_template(limits), **(spec_fields or {})}
    return make_object(kind, name, spec, **options)


def write_manifest(quotarig, objects, file_name="m.yaml"):
    quotarig.write_file(
        "\n---\n".join(json.dumps(entry, indent=1) for entry in objects).encode(), file_name
    )


def run_manifest(quotarig, objects, scenario=MANIFEST_TABLE):
    write_manifest(quotarig, objects)
    return quotarig.run_scenario(scenario)


def get_pods(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return result.scenario["pods"]


def get_allocated_mib(result):
    """Maps each pod to its allocated MiB over all GPUs and containers, or to None if Pending."""
    return {
        name: sum(device["memory_mib"] for device in pod["devices"]) if pod["node"] else None
        for name, pod in get_pods(result).items()
    }


def get_gpu_pod_names(result):
    return sorted(name for name, mib in get_allocated_mib(result).items() if mib != 0)


def assert_rejected(result, *message_parts):
    assert result.returncode == 2, result.stdout
    for part in message_parts:
        assert part in result.stderr
