"""`quotarig calibrate`, against simulated GPUs with known parameters."""

import json
import re

import pytest
import tomllib
from conftest import BUILD_DIR, format_pod

# Each value differs from the MI300X's by at least 15 %. Times are in microseconds.
NUMERIC_PARAMETERS = {
    "compute_watts": 1250,
    "memory_watts": 350,
    "cus_to_saturate_memory": 140,
    "memory_knee": 3.5,
    "priority_weight": 3,
    "host_link_bytes_per_s": 40e9,
    "memory_bytes_per_s": 3600e9,
}
TIME_PARAMETERS = {
    "launch_cost": 5,
    "dispatch_latency": 6,
    "barrier_time": 2.5,
    "allocate_cost": 120,
    "free_cost": 70,
}
ALTERED_PROFILE = (
    'base = "mi300x"\n[assumed]\n'
    + "".join(f"{name} = {value}\n" for name, value in NUMERIC_PARAMETERS.items())
    + "".join(f'{name} = "{value}us"\n' for name, value in TIME_PARAMETERS.items())
)


def read_profile(quotarig, name="new.toml"):
    return tomllib.loads((quotarig.directory / name).read_text())


def assert_parameters_recovered(quotarig):
    profile = read_profile(quotarig)
    fitted = {
        name: float(value.removesuffix("us")) if name in TIME_PARAMETERS else value
        for name, value in profile["fitted"].items()
    }
    assert fitted == pytest.approx(NUMERIC_PARAMETERS | TIME_PARAMETERS, rel=0.05)
    assert profile["base"] == "mi300x"
    assert "The device was simulated" in (quotarig.directory / "new.toml").read_text()


def test_altered_parameters_are_recovered_through_the_hardware_backend(quotarig, amd_hip):
    quotarig.env["XDG_CACHE_HOME"] = str(quotarig.directory / "cache")
    node_flags = [
        "--model",
        quotarig.write_file(ALTERED_PROFILE),
        "--hip",
        amd_hip,
        "--interposer=none",
        "--compute=none",
    ]
    inner_command = [
        BUILD_DIR / "bin/quotarig",
        "calibrate",
        "-o",
        "new.toml",
        "--record",
        "card.json",
    ]
    result = quotarig.invoke("exec", *node_flags, "--", *inner_command)
    assert result.returncode == 0, result.stdout + result.stderr
    assert_parameters_recovered(quotarig)
    run = json.loads((quotarig.directory / "card.json").read_text())["run"]
    assert (run["backend"], run["real_device"]) == ("hardware", False)

    # The record of that GPU replays in simulation, with fewer differences under the new profile.
    def count_differences(*flags):
        assert (
            quotarig.invoke("replay", "card.json", "--record", "sim.json", *flags).returncode == 0
        )
        stdout = quotarig.invoke("compare", "card.json", "sim.json", "--tolerance", "5").stdout
        assert "first step" not in stdout
        return sum("latency_p50_s" in line and "differs" in line for line in stdout.splitlines())

    assert count_differences("--model", "new.toml") < count_differences() / 4


def test_altered_parameters_are_recovered_in_simulation(quotarig):
    result = quotarig.invoke(
        "calibrate", "--backend=sim", "--model", quotarig.write_file(ALTERED_PROFILE), "-onew.toml"
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert_parameters_recovered(quotarig)
    assert quotarig.run_scenario('[[node]]\nmodel = "new.toml"\n' + format_pod()).returncode == 0


def test_noisy_fit_is_within_reported_standard_error(quotarig):
    noisy_profile = quotarig.write_file(ALTERED_PROFILE + "kernel_jitter = 0.1\n")
    result = quotarig.invoke("calibrate", "--backend=sim", "--model", noisy_profile, "-onew.toml")
    assert result.returncode == 0, result.stdout + result.stderr
    fitted = read_profile(quotarig)["fitted"]
    errors = dict(re.findall(r"(\w+) .*standard error ([\d.]+)%", result.stdout))
    for name in ("compute_watts", "cus_to_saturate_memory", "priority_weight"):
        assert 2 < float(errors[name]) < 15
        assert fitted[name] == pytest.approx(
            NUMERIC_PARAMETERS[name], rel=float(errors[name]) / 100
        )


def test_calibration_does_not_oversubscribe_hardware_queues(quotarig):
    result = quotarig.invoke("calibrate", "--backend=sim", "--base=rx7900xtx", "-onew.toml")
    assert result.returncode == 0, result.stdout + result.stderr
    fitted = read_profile(quotarig)["fitted"]
    assert fitted["memory_bytes_per_s"] == pytest.approx(860e9, rel=0.005)
    assert fitted["priority_weight"] == pytest.approx(2, rel=0.005)


def test_undetermined_parameters_are_not_written_as_fitted(quotarig):
    # The power of a kernel cannot be observed on a GPU that never reaches its power cap.
    low_power_profile = 'base = "mi300x"\n[assumed]\ncompute_watts = 200\nmemory_watts = 100\n'
    base = quotarig.write_file(low_power_profile.replace("200", "1700"), "cards/base.toml")
    (quotarig.directory / "out").mkdir()
    flags = [
        "--model",
        quotarig.write_file(low_power_profile),
        "--base",
        base,
        "-o",
        "out/new.toml",
    ]
    result = quotarig.invoke("calibrate", "--backend=sim", *flags)
    assert result.returncode == 0, result.stdout + result.stderr
    profile = read_profile(quotarig, "out/new.toml")
    assert profile["base"] == "../cards/base.toml"
    assert not {"compute_watts", "memory_watts"} & set(profile["fitted"])
    assert list(profile["assumed"]) == ["compute_watts"]
    assert profile["assumed"]["compute_watts"] < 620
    assert result.stdout.count("not determined") == 2


def test_mismatched_gpu_model_writes_no_profile(quotarig, amd_hip):
    quotarig.env["XDG_CACHE_HOME"] = str(quotarig.directory / "cache")
    node_flags = ["--hip", amd_hip, "--interposer=none", "--compute=none"]
    inner_command = [BUILD_DIR / "bin/quotarig", "calibrate", "--base=mi250x", "-o", "new.toml"]
    result = quotarig.invoke("exec", *node_flags, "--", *inner_command)
    assert result.returncode == 77
    assert "the sweeps for --base mi250x cannot run here: it needs the model" in result.stderr
    assert not (quotarig.directory / "new.toml").exists()


@pytest.mark.parametrize(
    ("flags", "expected_message"),
    [
        (["-o", "new.json"], "must end in .toml"),
        (["-o", "no/new.toml"], "cannot write there"),
        (["-o", "s.toml", "--base", "./s.toml"], "must not replace the input"),
        (["-o", "new.toml", "--model", "mi300x"], "--backend sim"),
    ],
)
def test_invalid_flag_is_rejected_before_running(quotarig, flags, expected_message):
    quotarig.write_file(ALTERED_PROFILE)
    result = quotarig.invoke("calibrate", *flags)
    assert (result.returncode, result.stdout) == (2, "")
    assert expected_message in result.stderr
