"""The bundled scenarios, and the examples in docs/getting-started/examples.md."""

import csv

import pytest
from conftest import SCENARIOS_DIR, TOY_INTERPOSER

GATE_DIR = SCENARIOS_DIR / "examples/gate"
SWEEP_FILE = SCENARIOS_DIR / "examples/limiter/share-sweep.toml"


def test_bundled_scenarios_pass_without_a_warning(quotarig):
    result = quotarig.run(SCENARIOS_DIR)
    assert result.returncode == 0, result.stdout
    assert len({scenario_result["file"] for scenario_result in result.scenarios}) >= 15
    assert not any(scenario_result["unsupported"] for scenario_result in result.scenarios)
    for scenario_result in result.scenarios:
        expects_warning = (
            "leaks" in scenario_result["tags"] or scenario_result["name"] == "graph-memory"
        )
        assert bool(scenario_result["warnings"]) == expects_warning, scenario_result["name"]


@pytest.mark.parametrize("load", ["audit", "preload"])
def test_known_failure_does_not_fail_run(quotarig, load):
    toy_flags = ["--interposer", TOY_INTERPOSER, "--load", load]
    assert quotarig.run(GATE_DIR, *toy_flags).returncode == 1
    result = quotarig.run(
        GATE_DIR, *toy_flags, "--known-failures", GATE_DIR / "known-failures.toml"
    )
    assert result.returncode == 0
    assert result.get_by_name("status") == {
        "containers": "passed",
        "fork": "passed",
        "race": "xfailed",
    }


def test_fixed_known_failure_is_xpassed(quotarig):
    result = quotarig.run(GATE_DIR, "--known-failures", GATE_DIR / "known-failures.toml")
    assert (result.returncode, result.get_by_name("status")["race"]) == (1, "xpassed")
    assert "known-failures.toml" in result.stdout


@pytest.mark.parametrize("load", ["audit", "preload"])
def test_toy_limiter_holds_share_in_every_window(quotarig, containment, load):
    result = quotarig.run(
        SWEEP_FILE,
        "--set",
        "compute=time",
        "--interposer",
        TOY_INTERPOSER,
        "--load",
        load,
        containment,
    )
    assert result.returncode == 0, result.stdout
    assert len(result.scenarios) == 9


def test_toy_limiter_fails_sweep_without_its_daemon(quotarig):
    quotarig.write_file(b"", "monitor.sh")
    sweep = quotarig.write_file(SWEEP_FILE.read_bytes())
    result = quotarig.run(
        sweep, "--set", "compute=time", "--set", "kernel=5ms", "--interposer", TOY_INTERPOSER
    )
    assert set(result.get_by_name("status").values()) == {"failed"}


def test_built_in_limiter_passes_the_same_sweep(quotarig):
    result = quotarig.run(SWEEP_FILE, "--set", "compute=time")
    assert result.returncode == 0, result.stdout


def test_slicing_trades_service_latency_for_batch_throughput(quotarig):
    result = quotarig.run(SCENARIOS_DIR / "examples/slicing", "--csv", "slices.csv")
    table = result.stdout.split("slice-a-node.toml\n")[1].splitlines()
    assert table[1].split()[:4] == ["split", "status", "latency_p50_s", "latency_p99_s"]
    assert [line.split()[0] for line in table[2:6]] == ["25-75", "50-50", "75-25", "apart"]

    with open(quotarig.directory / "slices.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))

    def get_column(pod, metric):
        return [float(row[metric]) for row in rows if row["pod"] == pod][:3]

    for values in (get_column("service-0", "latency_p99_s"), get_column("batch-0", "throughput")):
        assert values[0] > values[1] > values[2]
    assert any("'25-75" in row.values() for row in rows)  # the quote prevents date parsing
