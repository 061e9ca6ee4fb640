"""Native sidecars: init containers with `restartPolicy: Always`."""

import pytest
from conftest import FIRST_FIT_COMMAND, format_expect, format_pod
from manifest_builders import (
    MANIFEST_TABLE,
    get_pods,
    make_container,
    make_object,
    run_manifest,
    write_manifest,
)


def make_gpu_container(name, memory_mib=1000):
    limits = {"amd.com/gpu": 1, "amd.com/gpumem": memory_mib, "amd.com/gpucores": 25}
    return make_container(limits, name, restartPolicy="Always" if name == "sidecar" else None)


def make_sidecar_pod(init_containers, app_mib=1000):
    spec = {"initContainers": init_containers, "containers": [make_gpu_container("app", app_mib)]}
    return make_object("Pod", "p", spec)


def make_container_table(name, process):
    return f'[[pod.container]]\nname = "{name}"\nprocess = [{{ {process} }}]\n'


def make_sleep_table(name, duration):
    return make_container_table(name, f'steps = [{{ sleep = "{duration}" }}]')


def test_sidecar_runs_and_is_allocated_beside_the_app(quotarig):
    steps = 'steps = [{ call = "hipMalloc", size = "70GiB" }, { sleep = "1h" }]'
    scenario = 'duration = "5s"\n' + MANIFEST_TABLE
    scenario += make_container_table("sidecar", steps) + make_container_table("app", steps)
    scenario += format_pod("late", extra='start = "1s"').replace("1024", "100000")
    scenario += format_expect("memory_used", 'at = "2s"\nequals = "140GiB"')
    sidecar_pod = make_sidecar_pod([make_gpu_container("sidecar", 80000)], 80000)
    pods = get_pods(run_manifest(quotarig, [sidecar_pod], scenario))
    assert [device["cu_list"] for device in pods["p"]["devices"]] == ["0-75", "76-151"]
    assert pods["late"]["phase"] == "Pending"


@pytest.mark.parametrize(
    ("init_names", "expected_phase"),
    [(["sidecar", "init"], "Pending"), (["init", "sidecar"], "Running")],
)
def test_init_container_is_allocated_beside_only_earlier_sidecars(
    quotarig, init_names, expected_phase
):
    sidecar_pod = make_sidecar_pod([make_gpu_container(name, 100000) for name in init_names])
    assert get_pods(run_manifest(quotarig, [sidecar_pod]))["p"]["phase"] == expected_phase


def test_init_allocation_is_released_while_sidecar_keeps_its_own(quotarig):
    containers = [make_gpu_container("sidecar", 50000), make_gpu_container("init", 100000)]
    scenario = MANIFEST_TABLE + make_sleep_table("init", "2s")
    scenario += format_pod("fits").replace("1024", "90000") + format_pod("excess").replace(
        "1024", "60000"
    )
    scenario += format_expect("pending_s", 'min = "2s"\nmax = "3s"', "fits")
    pods = get_pods(run_manifest(quotarig, [make_sidecar_pod(containers)], scenario))
    assert [device["cu_list"] for device in pods["p"]["devices"]] == ["0-75", "76-151", "76-151"]
    assert pods["excess"]["phase"] == "Pending"


@pytest.mark.parametrize("sidecar_duration", ["1s", "1h"])
def test_pod_ends_with_its_app_container(quotarig, sidecar_duration):
    scenario = MANIFEST_TABLE + make_sleep_table("sidecar", sidecar_duration)
    scenario += make_sleep_table("init", "2s") + make_sleep_table("app", "2s")
    scenario += format_expect("phase", 'at = "3.5s"\nequals = "Running"')
    sidecar_pod = make_sidecar_pod([make_gpu_container("sidecar"), make_gpu_container("init")])
    result = run_manifest(quotarig, [sidecar_pod], scenario)
    assert get_pods(result)["p"]["phase"] == "Succeeded"
    assert 4 <= result.scenario["elapsed_s"] < 5


def test_failed_init_container_stops_the_sidecar(quotarig):
    scenario = MANIFEST_TABLE + make_sleep_table("sidecar", "1h")
    scenario += make_container_table("init", 'command = ["false"]')
    scenario += format_expect("phase", 'equals = "Failed"')
    sidecar_pod = make_sidecar_pod([make_gpu_container("sidecar"), make_gpu_container("init")])
    result = run_manifest(quotarig, [sidecar_pod], scenario)
    assert get_pods(result)["p"]["phase"] == "Failed"
    assert result.scenario["elapsed_s"] < 1


def test_external_allocator_allocates_a_sidecar_beside_the_app(quotarig):
    write_manifest(quotarig, [make_sidecar_pod([make_gpu_container("sidecar")])])
    devices = get_pods(quotarig.run_scenario(MANIFEST_TABLE, "--allocator", FIRST_FIT_COMMAND))[
        "p"
    ]["devices"]
    assert [device["cu_list"] for device in devices] == ["0-71", "72-143"]


def test_record_with_a_sidecar_and_a_quota_replays(quotarig):
    quota = make_object("ResourceQuota", "q", {"hard": {"requests.amd.com/gpu": 2}})
    write_manifest(quotarig, [quota, make_sidecar_pod([make_gpu_container("sidecar")])])
    scenario = MANIFEST_TABLE + make_sleep_table("sidecar", "1h") + make_sleep_table("app", "1s")
    scenario += format_pod("late") + format_expect("pending_s", 'min = "1s"\nmax = "2s"', "late")
    recorded = quotarig.run_scenario(scenario, "--record", "record.json")
    assert recorded.returncode == 0, recorded.stdout
    (quotarig.directory / "m.yaml").unlink()
    replayed = quotarig.invoke("replay", "record.json", "--json", "report.json")
    assert replayed.scenario["digest"] == recorded.scenario["digest"]
