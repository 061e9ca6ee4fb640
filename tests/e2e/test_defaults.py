"""A failure fails the scenario unless the scenario declares that it is expected."""

import pytest
from conftest import BUILD_DIR, CODE_OBJECT, PROGRAMS_DIR, SCENARIOS_DIR, format_expect, format_pod

OVERSIZED_MALLOC = '{ call = "hipMalloc", size = "2GiB" }'
LATE_CHECK_STEPS = '{ sleep = "5s" }, { call = "hipInit", expect = "hipSuccess" }'
KILL_EVENT = '[[event]]\nat = "1s"\nkill = "p"\n'
UNSCHEDULABLE_POD = format_pod("hog", extra="replicas = 4") + format_pod(
    steps='{ call = "hipInit" }'
)
# Without the pod's settings file, the preload library does not restore LD_AUDIT.
DROP_INTERPOSER = 'rm /dev/vgpu/quotarig-interposer.env && exec env -u LD_AUDIT "$@"'
COMMAND_WITHOUT_INTERPOSER = [
    "sh",
    "-c",
    DROP_INTERPOSER,
    "sh",
    PROGRAMS_DIR / "hip_basics",
    CODE_OBJECT,
    "gemm",
]

# Each value is a failing scenario, a fragment of its failure message, and a variant that passes.
CASES = {
    "a step fails": (
        format_pod(steps=OVERSIZED_MALLOC),
        "hipErrorOutOfMemory",
        format_pod(steps=OVERSIZED_MALLOC.replace(" }", ', expect = "hipErrorOutOfMemory" }')),
    ),
    "a command exits non-zero": (
        format_pod(command=["sh", "-c", "exit 7"]),
        "7",
        format_pod(command=["sh", "-c", "exit 7"]) + format_expect("exit_code", "equals = 7"),
    ),
    "a command is missing": (
        format_pod(command=["./absent"]),
        "No such file",
        format_pod(command=["./absent"]) + format_expect("exit_code", "equals = 127"),
    ),
    "a step with expect is never reached": (
        'duration = "2s"\n' + format_pod(steps=LATE_CHECK_STEPS),
        "never reached",
        format_pod(steps=LATE_CHECK_STEPS) + KILL_EVENT,
    ),
    "a metric is undefined": (
        format_pod(steps='{ sleep = "1s" }') + format_expect("latency_p99_s", "min = 0"),
        "undefined",
        '[sequence.nap]\nsteps = [{ sleep = "1s" }]\n'
        + format_pod(steps='{ play = "nap" }')
        + format_expect("latency_p99_s", "min = 0"),
    ),
    "a pod never starts": (
        UNSCHEDULABLE_POD,
        "CardInsufficientCore",
        UNSCHEDULABLE_POD + format_expect("phase", 'equals = "Pending"'),
    ),
    "the interposer did not load": (
        format_pod(command=COMMAND_WITHOUT_INTERPOSER),
        "interposer",
        format_pod(command=COMMAND_WITHOUT_INTERPOSER)
        + format_expect("interposer_loaded", "equals = false"),
    ),
    "an event finds nothing to kill": (
        format_pod(steps='{ sleep = "1ms" }') + KILL_EVENT,
        "kill",
        format_pod(steps='{ sleep = "2s" }') + KILL_EVENT,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_failure_fails_scenario_unless_expected(quotarig, case):
    scenario, expected_message, passing_scenario = CASES[case]
    result = quotarig.run_scenario(scenario)
    assert (result.returncode, result.scenario["status"]) == (1, "failed")
    assert expected_message in result.stdout.split("\n", 1)[1]
    assert quotarig.run_scenario(passing_scenario).returncode == 0


def test_unloadable_interposer_fails_pod_without_gpu_work(quotarig):
    not_an_auditor = BUILD_DIR / "lib/quotarig/rocm/lib/libhsa-runtime64.so.1"
    result = quotarig.run_scenario(format_pod(command=["true"]), "--interposer", not_an_auditor)
    assert result.returncode == 1
    assert result.scenario["pods"]["p"]["metrics"]["interposer_loaded"] is False
    assert quotarig.exec("--interposer", not_an_auditor, "--", "true").returncode == 125


def test_every_memory_scenario_fails_without_an_interposer(quotarig):
    result = quotarig.run(SCENARIOS_DIR, "--tag", "memory", "--interposer", "none")
    assert result.returncode == 1
    assert len(result.scenarios) >= len(list((SCENARIOS_DIR / "memory").iterdir()))
    assert set(result.get_by_name("status").values()) == {"failed"}
