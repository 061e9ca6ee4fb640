#!/usr/bin/env python3
"""An example allocator for `quotarig run --allocator`.

It selects the first node and GPUs that fit, and allocates CUs in groups that cover every XCD, so
that no XCD runs unmasked. It is stateless and ignores annotations.
See docs/reference/allocator-protocol.md.
"""

import json
import sys
from typing import Any

Json = dict[str, Any]


class DoesNotFitError(Exception):
    """The request does not fit. `args` holds the reason strings."""


def parse_cus(cu_list: str) -> set[int]:
    ranges = (item.split("-") for item in cu_list.split(",") if item)
    return {cu for bounds in ranges for cu in range(int(bounds[0]), int(bounds[-1]) + 1)}


def allocate_on_gpu(
    gpu: Json, container: Json, gpu_allocations: list[Json], cores_unit: str
) -> Json:
    if not gpu["healthy"]:
        raise DoesNotFitError("CardNotHealth")
    if len(gpu_allocations) >= gpu["slots"]:
        raise DoesNotFitError("CardTimeSlicingExhausted")
    percent = container["gpumem_percentage"] or 100
    memory_mib = container["gpumem"] or max(1, gpu["memory_mib"] * percent // 100)
    if (
        memory_mib + sum(allocation["memory_mib"] for allocation in gpu_allocations)
        > gpu["memory_mib"]
    ):
        raise DoesNotFitError("CardInsufficientMemory")

    cores = container["gpucores"]
    cus = (
        gpu["cus"] if cores is None else cores if cores_unit == "cus" else gpu["cus"] * cores // 100
    )
    group_size = gpu["xcds"] * gpu["cus_per_wgp"]
    allocated_cus = {
        cu for allocation in gpu_allocations for cu in parse_cus(allocation["cu_list"])
    }
    groups = (
        range(first, first + group_size)
        for first in range(0, gpu["cus"] - group_size + 1, group_size)
    )
    free_groups = [group for group in groups if allocated_cus.isdisjoint(group)]
    group_count = max(1, cus // group_size)
    if (
        len(free_groups) < group_count
        or cus + sum(allocation["cus"] for allocation in gpu_allocations) > gpu["cus"]
    ):
        raise DoesNotFitError("CardInsufficientCore")
    cu_list = ",".join(f"{group[0]}-{group[-1]}" for group in free_groups[:group_count])
    return {"id": gpu["id"], "memory_mib": memory_mib, "cus": cus, "cu_list": cu_list}


def allocate_devices(
    container: Json, node: Json, allocations: list[Json], cores_unit: str
) -> list[Json]:
    devices: list[Json] = []
    reasons: list[str] = []
    for gpu in node["devices"]:
        gpu_allocations = [
            allocation for allocation in allocations if allocation["id"] == gpu["id"]
        ]
        try:
            devices.append(allocate_on_gpu(gpu, container, gpu_allocations, cores_unit))
        except DoesNotFitError as error:
            reasons += error.args
    if len(devices) < container["gpu"]:
        raise DoesNotFitError(*reasons or ["NodeInsufficientDevice"])
    return devices[: container["gpu"]]


def place_pod(request: Json) -> Json:
    reasons: set[str] = set()
    for node in request["nodes"]:
        if request["pod"]["node"] not in (None, node["name"]):
            continue
        allocations = list(request["bookings"])
        containers = []
        try:
            for container in request["pod"]["containers"]:
                devices = allocate_devices(
                    container, node, allocations, request["cluster"]["gpucores_unit"]
                )
                containers.append({"devices": devices})
                if not container["init"]:
                    allocations += devices
        except DoesNotFitError as error:
            reasons.update(error.args)
        else:
            return {"node": node["name"], "containers": containers}
    return {"reasons": sorted(reasons)}


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(place_pod(json.loads(line))), flush=True)
