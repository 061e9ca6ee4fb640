"""AMD's own libamdhip64 on the fake HSA. docs/design/fakes.md explains the tolerances."""

import subprocess

import pytest
from conftest import BUILD_DIR, SCENARIOS_DIR, format_pod

SMOKE_TEST = BUILD_DIR / "tests/conformance/hip/hip_smoke_test"
MIB = 1 << 20

SAMPLE_SCENARIOS = [
    "memory/refusal-at-the-limit.toml",
    "conformance/processes/killed.toml",
    "compute/noisy-neighbour.toml",
    "compute/three-pods-disjoint-masks.toml",
]
TOLERANCES = {
    "kernels": {"rel": 0.01},
    "gpu_time_s": {"rel": 0.01},
    "share": {"abs": 0.5},
    "runtime_s": {"abs": 0.002},
    "memory_peak": {"abs": MIB},
    "out_of_memory": {"abs": 0},
    "exit_code": {"abs": 0},
}


def test_fake_and_amd_hip_agree_within_tolerance(quotarig, amd_hip):
    files = [SCENARIOS_DIR / name for name in SAMPLE_SCENARIOS]
    fake_run, amd_run = quotarig.run(*files), quotarig.run("--hip", amd_hip, *files)
    assert (fake_run.returncode, amd_run.returncode) == (0, 0), amd_run.stdout
    assert len(amd_run.scenarios) == len(SAMPLE_SCENARIOS)
    for fake_result, amd_result in zip(fake_run.scenarios, amd_run.scenarios, strict=True):
        assert fake_result["digest"] != amd_result["digest"]
        assert (
            amd_result["warnings"] + amd_result["unsupported"] + amd_result["untimed_kernels"] == []
        )
        for name, fake_pod in fake_result["pods"].items():
            assert amd_result["pods"][name]["phase"] == fake_pod["phase"]
            for metric, tolerance in TOLERANCES.items():
                expected = pytest.approx(fake_pod["metrics"][metric], **tolerance)
                assert amd_result["pods"][name]["metrics"][metric] == expected, (
                    fake_result["name"],
                    name,
                    metric,
                )


def run_smoke_test(quotarig, amd_hip, model, gfx, *flags):
    writer = BUILD_DIR / "tests/fixtures/code_object/write_code_object"
    subprocess.run([writer, quotarig.directory / "gemm.co", gfx, "gemm"], check=True)
    flags += ("--hip", amd_hip, "--model", model, "--gpus", 2, "--interposer", "none")
    features = ["images"] * (gfx != "gfx942") + ["untimed"] * ("--real-time" in flags)
    result = quotarig.exec(*flags, "--", SMOKE_TEST, "gemm.co", *features)
    assert result.returncode == 0, result.stderr
    # HIP's internal kernels are neither counted nor listed.
    assert result.scenario["pods"]["exec"]["metrics"]["kernels"] == 30
    assert result.scenario["untimed_kernels"] == ["gemm"]
    assert result.scenario["unsupported"] == []
    assert [text for text in result.scenario["warnings"] if not text.startswith("this host")] == []
    return result.scenario


def test_smoke_test_passes_and_is_deterministic(quotarig, amd_hip):
    first, second = (run_smoke_test(quotarig, amd_hip, "mi300x", "gfx942") for _ in range(2))
    assert first["digest"] == second["digest"]


def test_smoke_test_passes_in_real_time_with_image_support(quotarig, amd_hip):
    run_smoke_test(quotarig, amd_hip, "rx7900xtx", "gfx1100", "--real-time")


def test_gpu_loss_ends_wait_and_fails_allocation(quotarig, amd_hip):
    steps = """{ launch = "k", count = 1 },
               { call = "hipMalloc", size = "1MiB", expect = "hipErrorOutOfMemory" }"""
    text = '[kernel.k]\ntime = "1h"\n[[event]]\nat = "1s"\nlose = "n0-gpu0"\n' + format_pod(
        steps=steps
    )
    result = quotarig.run_scenario(text, "--hip", amd_hip)
    assert result.returncode == 0, result.stdout
    assert result.scenario["elapsed_s"] < 2
    assert ["would abort" in warning for warning in result.scenario["warnings"]] == [True]
