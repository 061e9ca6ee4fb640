"""Unmodified programs work as pods."""

import shutil
import subprocess

import pytest
from conftest import CODE_OBJECT, PROGRAMS_DIR, PYTHON, SCRIPTS_DIR, format_pod

LINUX_BEHAVIOUR = PROGRAMS_DIR / "linux_behaviour"


def make_kernel_time_flags(quotarig, time):
    return ["--gpumem", 1024, "--config", quotarig.write_file(f'[kernel.gemm]\ntime = "{time}"')]


def test_program_linked_against_amd_hip_runs(quotarig, containment):
    result = quotarig.exec(
        containment,
        *make_kernel_time_flags(quotarig, "2ms"),
        "--",
        PROGRAMS_DIR / "hip_basics",
        CODE_OBJECT,
        "gemm",
    )
    assert result.stdout.splitlines() == [
        "AMD Instinct MI300X, 1024 MiB",
        "second block: hipErrorOutOfMemory",
        "ten kernels: 20.0 ms",
    ]
    metrics = result.scenario["pods"]["exec"]["metrics"]
    assert (metrics["kernels"], metrics["memory_peak"]) == (10, 600 << 20)


def test_fakes_are_loaded_without_ld_library_path(quotarig, containment):
    env_command = ["env", "-u", "LD_LIBRARY_PATH"]
    result = quotarig.exec(
        containment, "--", *env_command, PROGRAMS_DIR / "hip_basics", CODE_OBJECT, "mystery"
    )
    assert "ten kernels: 1.0 ms" in result.stdout
    assert result.scenario["untimed_kernels"] == ["mystery"]
    assert "mystery" in result.stderr


def test_threads_fork_and_exec_share_limit(quotarig, containment):
    result = quotarig.exec(
        containment,
        *make_kernel_time_flags(quotarig, "1ms"),
        "--",
        PROGRAMS_DIR / "hip_family",
        CODE_OBJECT,
    )
    assert (result.returncode, result.stdout.splitlines()[1]) == (0, "624 MiB free")
    metrics = result.scenario["pods"]["exec"]["metrics"]
    assert (metrics["kernels"], metrics["memory_peak"]) == (50, 1024 << 20)


def test_polling_ends_at_kernel_completion(quotarig):
    result = quotarig.exec(
        *make_kernel_time_flags(quotarig, "100s"), "--", PROGRAMS_DIR / "hip_polling", CODE_OBJECT
    )
    assert result.stdout == "event: 100.000 s\nstream: 200.000 s\n"
    assert not any("spinning" in cause for cause in result.scenario["unrepeatable"])


def test_clock_is_consistent_with_and_without_syscall(quotarig):
    result = quotarig.exec("--", PROGRAMS_DIR / "hip_clock", CODE_OBJECT)
    assert (result.stdout, result.stderr) == ("ok\n", "")


def test_python_sleep_uses_virtual_time(quotarig, containment):
    result = quotarig.exec(containment, "--gpumem", 1024, "--", PYTHON, SCRIPTS_DIR / "sleeper.py")
    assert result.stdout == "[0, 2] 3600\n"
    assert result.scenario["elapsed_s"] == pytest.approx(3600, abs=0.1)


def test_go_program_starts(quotarig):
    gofmt = shutil.which("gofmt") or pytest.skip("Go is not installed")
    result = quotarig.exec("--", gofmt, stdin="package  main\n")
    assert (result.returncode, result.stdout) == (0, "package main\n")


def test_python_threads_asyncio_and_multiprocessing_use_virtual_time(quotarig, containment):
    result = quotarig.exec(containment, "--", PYTHON, SCRIPTS_DIR / "concurrency.py")
    assert result.stdout.endswith("\n60 s\n"), result.stderr


@pytest.mark.parametrize("case", subprocess.check_output([LINUX_BEHAVIOUR], text=True).split())
def test_linux_semantics_hold_in_virtual_time(quotarig, containment, case):
    result = quotarig.exec(containment, "--", LINUX_BEHAVIOUR, case)
    if "denies pidfd_getfd" in result.stderr:
        pytest.skip("this host cannot have timer descriptors")
    assert (result.stdout, result.stderr) == ("1.00 s\n", "")
    has_spun = any("spinning" in cause for cause in result.scenario["unrepeatable"])
    assert has_spun == case.startswith("Spin")


def test_signal_interrupts_gpu_wait(quotarig):
    program = [PROGRAMS_DIR / "hip_basics", CODE_OBJECT, "gemm"]
    result = quotarig.exec(*make_kernel_time_flags(quotarig, "1h"), "--", "timeout", "5", *program)
    assert (result.returncode, round(result.scenario["elapsed_s"])) == (124, 5)


def test_pod_cannot_signal_a_process_outside_it(quotarig, containment):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as host_process:
        result = quotarig.exec(containment, "--", "sh", "-c", f"kill -0 {host_process.pid}")
    assert "No such process" in result.stderr


def test_real_time_mode_uses_fakes(quotarig, containment):
    program = [PROGRAMS_DIR / "hip_family", CODE_OBJECT]
    result = quotarig.exec(
        containment, "--real-time", *make_kernel_time_flags(quotarig, "1us"), "--", *program
    )
    assert (result.returncode, result.stdout.splitlines()[1]) == (0, "624 MiB free")
    assert result.scenario["pods"]["exec"]["metrics"]["kernels"] == 50
    assert result.scenario["unrepeatable"] == ["it ran in real time"]


@pytest.mark.parametrize("clock_flags", [[], ["--real-time"]])
def test_orphaned_process_is_killed_with_pod(quotarig, containment, clock_flags):
    result = quotarig.run_scenario(
        format_pod(command=[PROGRAMS_DIR / "misbehave", "orphan"]), containment, *clock_flags
    )
    assert result.scenario["status"] == "passed"


@pytest.mark.parametrize("wait", ["time.sleep(0.001)", "select.select([], [], [], 0.001)"])
def test_sleep_overshoot_applies_to_sleeps_and_timeouts(quotarig, wait):
    script = (
        "import select, time\n"
        "for _ in range(50):\n"
        f"    start = time.monotonic(); {wait}; print(round((time.monotonic() - start) * 1e6))"
    )

    def measure_sleeps_us(cluster):
        result = quotarig.exec("--config", quotarig.write_file(cluster), "--", PYTHON, "-c", script)
        return sorted(map(int, result.stdout.split()))

    assert set(measure_sleeps_us("")) == {1000}
    overshot_us = measure_sleeps_us('[cluster]\nsleep_overshoot = "100us"')
    assert 1050 <= overshot_us[0] < 1070
    assert 1130 < overshot_us[-1] <= 1151
