"""The cpu backend, in a copy of the installation.

Kernels run one work-item at a time on tests/fixtures/cpu_kernels, and also on HIP-CPU if the
build has it. No test depends on their duration.
"""

import json
import shutil
import tempfile
from pathlib import Path

import pytest
from conftest import BUILD_DIR, CODE_OBJECT, PROGRAMS_DIR, SCENARIOS_DIR, format_expect, format_pod

GEMM_KERNEL = '[kernel.gemm]\ntime = "1ms"\n'
LAUNCH = '{ launch = "gemm", count = 20 }'
TIME_LIMITED_CLUSTER = '[cluster]\ncompute = "time"\n'


@pytest.fixture(scope="module")
def prefix():
    with tempfile.TemporaryDirectory(prefix="e2e-") as directory:
        for subdirectory in ("bin", "lib/quotarig"):
            ignored = shutil.ignore_patterns("cpu")
            shutil.copytree(
                BUILD_DIR / subdirectory,
                Path(directory, subdirectory),
                symlinks=True,
                ignore=ignored,
            )
        yield Path(directory)


@pytest.fixture
def cpu_quotarig(quotarig, prefix, request):
    library_directory = BUILD_DIR / getattr(request, "param", "tests/fixtures/cpu_kernels/cpu")
    if not (library_directory / "libhsa-runtime64.so.1").exists():
        pytest.skip("this build has no HIP-CPU")
    shutil.copytree(library_directory, prefix / "lib/quotarig/cpu", symlinks=True)
    quotarig.command = [prefix / "bin/quotarig"]
    yield quotarig
    shutil.rmtree(prefix / "lib/quotarig/cpu")


def test_build_without_hip_cpu_prints_setup_hint(quotarig, prefix):
    quotarig.command = [prefix / "bin/quotarig"]
    result = quotarig.run_scenario(format_pod(), "--backend", "cpu")
    assert result.returncode == 77
    assert "without HIP-CPU" in result.stderr
    assert "CMAKE_PREFIX_PATH" in result.stderr
    assert quotarig.invoke("doctor", "--backend=cpu").returncode == 77


def test_doctor_reports_cpu_backend(cpu_quotarig):
    result = cpu_quotarig.invoke("doctor", "--backend=cpu")
    assert (result.returncode, "cpu: works" in result.stdout) == (0, True)


@pytest.mark.parametrize(
    "cpu_quotarig", ["tests/fixtures/cpu_kernels/cpu", "lib/quotarig/cpu"], indirect=True
)
def test_kernels_execute_under_time_limit(cpu_quotarig):
    steps = f"""{{ call = "hipMalloc", size = "4MiB", as = "a" }}, {{ copy = "a", to = "host" }},
        {{ parallel = [[{LAUNCH}], [{{ launch = "gemm", count = 5, stream = "s", depth = 1 }}]] }},
        {{ fork = [{LAUNCH}] }}"""
    text = (
        TIME_LIMITED_CLUSTER
        + GEMM_KERNEL
        + format_pod("a", steps=steps)
        + format_pod("b", steps=LAUNCH)
    )
    result = cpu_quotarig.run_scenario(text, "--backend", "cpu").scenario
    assert (result["status"], result["backend"], result["real_device"]) == ("passed", "cpu", False)
    # This warning appears if the probe kernel does not compute its known result.
    assert not [warning for warning in result["warnings"] if "was not real" in warning]
    metrics = {name: pod_result["metrics"] for name, pod_result in result["pods"].items()}
    assert (metrics["a"]["kernels"], metrics["b"]["kernels"]) == (45, 20)
    assert metrics["a"]["cus_used"] is None


def test_cpu_record_replays_in_simulation(cpu_quotarig):
    assert (
        cpu_quotarig.run_scenario(
            TIME_LIMITED_CLUSTER + GEMM_KERNEL + format_pod(steps=LAUNCH),
            "--backend=cpu",
            "--record=r",
        ).returncode
        == 0
    )
    run = json.loads((cpu_quotarig.directory / "r").read_text())["run"]
    assert (run["backend"], run["real_time"], run["hip"]) == ("cpu", True, None)
    rerun = cpu_quotarig.invoke("replay", "r", "--json", "report.json")
    assert (rerun.stderr, rerun.scenario["pods"]["p"]["metrics"]["kernels"]) == ("", 20)


# The first child exits without freeing its allocation.
FULL_GPU_SCENARIO = """
[[node]]
name = "n0"
model = "mi300x"
[[pod]]
name = "p"
limits = { "amd.com/gpu" = 1 }
[[pod.process]]
steps = [
  { call = "hipMalloc", size = "1GiB" },
  { fork = [
    { call = "hipMalloc", size = "150GiB" },
    { fork = [{ call = "hipMalloc", size = "50GiB", expect = "hipErrorOutOfMemory" }] },
  ] },
  { call = "hipMalloc", size = "180GiB", expect = "hipSuccess" },
]
"""


def test_processes_share_device_memory_and_exit_releases_it(cpu_quotarig):
    assert (
        cpu_quotarig.run_scenario(FULL_GPU_SCENARIO, "--backend=cpu", "--interposer=none").scenario[
            "status"
        ]
        == "passed"
    )


def test_unsupported_scenarios_are_skipped_and_others_pass(cpu_quotarig):
    export_steps = (
        '{ call = "hipMalloc", size = 1, as = "a" }, { call = "hipIpcGetMemHandle", of = "a" }'
    )
    unsupported = {
        "mask": (
            GEMM_KERNEL + format_pod(steps='{ launch = "gemm", for = "1h" }'),
            "under a CU mask",
        ),
        "own": (
            TIME_LIMITED_CLUSTER
            + format_pod(command=[PROGRAMS_DIR / "hip_basics", CODE_OBJECT, "gemm"]),
            "launches gemm",
        ),
        "ipc": (format_pod(steps=export_steps), "shares device memory"),
        "smi": (format_pod(steps='{ call = "rsmi_dev_memory_total_get" }'), "calls SMI"),
        "gpus": (
            '[[node]]\nname = "n"\nmodel = "mi300x"\ngpus = 2\n' + format_pod(),
            "needs 2 GPUs",
        ),
    }
    files = [
        cpu_quotarig.write_file(text, f"{name}.toml") for name, (text, _) in unsupported.items()
    ]
    masked = format_pod(
        steps='{ call = "hipMalloc", size = "2GiB", expect = "hipErrorOutOfMemory" }'
    )
    files.append(
        cpu_quotarig.write_file(
            masked + format_expect("memory_peak", "equals = 0"), "only-memory.toml"
        )
    )
    result = cpu_quotarig.run(
        "--backend=cpu", *files, SCENARIOS_DIR / "memory/refusal-at-the-limit.toml"
    )
    for scenario_result in result.scenarios:
        if scenario_result["name"] in unsupported:
            assert scenario_result["status"] == "skipped"
            assert unsupported[scenario_result["name"]][1] in scenario_result["message"]
        else:
            assert scenario_result["status"] == "passed"
    assert len(result.scenarios) == 7
