"""An installation gives the same results to any user, with namespaces and without."""

import os
import shutil
import subprocess

import pytest
from conftest import BUILD_DIR, PROGRAMS_DIR, SCENARIOS_DIR, format_expect, format_pod

NOBODY_UID = 65534
TAG_FLAGS = ["--tag", "memory", "--tag", "containers", "--tag", "scheduling"]


@pytest.fixture
def installed_scenarios(quotarig):
    """Makes `quotarig` run an installed copy as a non-root user. Returns its scenario directory."""
    prefix = quotarig.directory / "prefix: ü"
    subprocess.run(
        ["cmake", "--install", BUILD_DIR, "--prefix", prefix], check=True, capture_output=True
    )
    shutil.copy(PROGRAMS_DIR / "like_docker", quotarig.directory)
    quotarig.command = [prefix / "bin/quotarig"]
    if os.geteuid() == 0:
        for directory in (quotarig.directory, quotarig.temp_directory):
            os.chown(directory, NOBODY_UID, NOBODY_UID)
        quotarig.popen_options = {"user": NOBODY_UID, "group": NOBODY_UID, "extra_groups": []}
    return prefix / "share/quotarig/scenarios"


def compute_build_digests(quotarig):
    program, options = quotarig.command, quotarig.popen_options
    quotarig.command, quotarig.popen_options = [BUILD_DIR / "bin/quotarig"], {}
    digests = quotarig.run(SCENARIOS_DIR, *TAG_FLAGS).get_by_name("digest")
    quotarig.command, quotarig.popen_options = program, options
    return digests


def test_installation_matches_build_with_user_namespaces(quotarig, installed_scenarios):
    result = quotarig.run(installed_scenarios, *TAG_FLAGS, "--containment", "namespaces")
    if "does not allow namespaces" in result.stderr:
        pytest.skip(result.stderr)
    assert set(result.get_by_name("status").values()) == {"passed"}, result.stdout + result.stderr
    assert result.get_by_name("digest") == compute_build_digests(quotarig)


def test_installation_matches_build_without_namespaces(quotarig, installed_scenarios):
    quotarig.command.insert(0, quotarig.directory / "like_docker")
    result = quotarig.run(installed_scenarios, *TAG_FLAGS)
    assert set(result.get_by_name("status").values()) == {"passed"}, result.stdout + result.stderr
    assert result.get_by_name("digest") == compute_build_digests(quotarig)
    assert "ASLR" in result.get_by_name("unrepeatable")["race"][0]

    rejected = quotarig.run(installed_scenarios, "--containment", "namespaces")
    assert rejected.returncode == 3
    assert "does not allow namespaces" in rejected.stderr


def test_pod_files_are_not_visible_on_host(quotarig, containment):
    name = f"{quotarig.directory.name}-inside"
    script = f"touch /tmp/{name} /dev/shm/{name}; cd /dev; ls dri"
    result = quotarig.run_scenario(
        format_pod(command=["sh", "-ec", script])
        + format_expect("output", 'equals = "card0\\nrenderD128\\n"'),
        containment,
    )
    assert result.scenario["status"] == "passed", result.stdout
    assert not os.path.exists(f"/tmp/{name}")
    assert not os.path.exists(f"/dev/shm/{name}")


def test_pod_without_gpu_sees_no_device(quotarig, containment):
    scenario = """
        [[pod]]
        name = "p"
        [[pod.process]]
        steps = [{ call = "hipGetDeviceCount", expect = "hipErrorNoDevice" }]
        [[pod.process]]
        command = ["test", "!", "-e", "/dev/kfd"]
    """
    assert quotarig.run_scenario(scenario, containment).scenario["status"] == "passed"


def test_host_environment_is_not_inherited_by_scenario(quotarig):
    quotarig.env["HIP_VISIBLE_DEVICES"] = "7"
    result = quotarig.run_scenario(
        format_pod(steps='{ call = "hipGetDeviceCount", returns = { count = 1 } }')
    )
    assert result.scenario["status"] == "passed"


@pytest.mark.usefixtures("installed_scenarios")
def test_non_dumpable_process_is_still_supervised(quotarig):
    script = "import ctypes, time; ctypes.CDLL(None).prctl(4, 0); time.sleep(1)"  # PR_SET_DUMPABLE
    result = quotarig.exec("--containment", "paths", "--", "/usr/bin/python3", "-c", script)
    assert (result.returncode, round(result.scenario["elapsed_s"])) == (0, 1)
