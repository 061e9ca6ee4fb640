"""The conformance suite and the differential test pass correct interposers and fail faulty ones."""

import re
import subprocess

import pytest
from conftest import BUILD_DIR, PYTHON, SCENARIOS_DIR, SOURCE_DIR, format_expect, format_pod

SUITE = SCENARIOS_DIR / "conformance"
FAULTY_DIR = SOURCE_DIR / "tests/fixtures/faulty_interposers"

# Maps each fault of faulty_interposers/interposer.c to a scenario that must detect it.
SCENARIO_BY_FAULT = {
    "CheckThenCharge": "racing-processes",
    "NoCleanUp": "killed",
    "TrustsPids": "exec",
    "OrphanedLock": "killed-inside-a-call",
    "MissedAllocator": "charged-and-refunded[by=hipMemCreate]",
    "NoRollBack": "refused-by-the-card",
    "WrongGpu": "right-gpu[by=hipMalloc]",
    "PerProcess": "one-limit",
    "RealTotal": "total[by=hipGetDeviceProperties]",
    "ChildRefunds": "child-exits",
    "BareNumber": "limit-spellings[limit=4Gi]",
    "UnreadableIsNone": "unreadable-limit[limit=negative]",
    "ReplaceableLimit": "child-keeps-the-limit[change=raised]",
    "ReplaceableMask": "process-keeps-the-mask[when=running,change=widened]",
}

# Each scenario file explains why it passes.
PASSING_WITHOUT_INTERPOSER = {"stream-mask-narrows", "stream-mask-cannot-widen[mask=whole-card]"}


def get_interposer_flags(fault):
    return [
        "--interposer",
        BUILD_DIR / f"tests/fixtures/faulty_interposers/lib{fault}.so",
        "--load",
        "preload",
    ]


def get_names_with_status(result, status):
    return {
        scenario_result["name"]
        for scenario_result in result.scenarios
        if scenario_result["status"] == status
    }


def test_suite_fails_without_an_interposer(quotarig):
    result = quotarig.run(SUITE, "--interposer", "none")
    assert (
        set(result.get_by_name("status")) - get_names_with_status(result, "failed")
        == PASSING_WITHOUT_INTERPOSER
    )


def test_built_in_interposer_passes_on_amd_hip(quotarig, amd_hip):
    result = quotarig.run(SUITE, "--hip", amd_hip)
    assert result.returncode == 0, result.stdout


def test_fault_free_build_passes_except_known_failures(quotarig):
    result = quotarig.run(
        SUITE,
        *get_interposer_flags("NoFault"),
        "--known-failures",
        FAULTY_DIR / "known-failures.toml",
    )
    assert result.returncode == 0, result.stdout
    xfailed_names = get_names_with_status(result, "xfailed")
    assert not {
        name
        for name in xfailed_names
        if {name, name.split("[")[0]} & set(SCENARIO_BY_FAULT.values())
    }


def test_every_fault_has_a_scenario():
    faults = re.findall(r"^  k(\w+),", (FAULTY_DIR / "interposer.c").read_text(), re.MULTILINE)
    assert faults == ["NoFault", *SCENARIO_BY_FAULT]


@pytest.mark.parametrize("fault", SCENARIO_BY_FAULT)
def test_fault_is_detected(quotarig, fault):
    file, _, cell = SCENARIO_BY_FAULT[fault].rstrip("]").partition("[")
    (path,) = SUITE.glob(f"*/{file}.toml")
    result = quotarig.run(
        path,
        *(f"--set={value}" for value in cell.split(",") if value),
        *get_interposer_flags(fault),
    )
    assert result.returncode == 1, result.stdout + result.stderr
    assert all(
        scenario_result["pods"]["p"]["metrics"]["interposer_loaded"]
        for scenario_result in result.scenarios
    )


@pytest.mark.parametrize("implementation", ["ours", "amds"])
def test_graph_priority_and_masked_launches_all_run(quotarig, request, implementation):
    hip_flags = ["--hip", request.getfixturevalue("amd_hip")] if implementation == "amds" else []
    steps = """
      { launch = "k", graph = true, count = 101 },
      { launch = "k", graph = true, count = 10, stream = "a", priority = "high" },
      { launch = "k", graph = true, count = 3, depth = 1, cus = "0-63" },
      { launch = "k", count = 3, priority = "low" }"""
    text = (
        'kernel.k.time = "1ms"\n'
        + format_pod(steps=steps)
        + format_expect("kernels", "equals = 117")
    )
    result = quotarig.run_scenario(text, *hip_flags)
    assert result.returncode == 0, result.stdout


def test_differential_test_reports_first_differing_call(quotarig):
    script = SOURCE_DIR / "tests/conformance/differential/differential.py"
    result = subprocess.run(
        [
            PYTHON,
            "-B",
            script,
            *quotarig.command,
            "--seeds",
            "2",
            *get_interposer_flags("WrongGpu"),
        ],
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert re.match(
        r"seed 1 differs at call \d+, \{ call = .*\n  on the small GPU: ", result.stdout
    )
