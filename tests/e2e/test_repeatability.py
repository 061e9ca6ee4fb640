"""A run is a deterministic function of its seed."""

import os
import subprocess

import pytest
from conftest import CODE_OBJECT, PROGRAMS_DIR, PYTHON, SCENARIOS_DIR, SCRIPTS_DIR, format_pod

RUN_COUNT = int(os.environ.get("QUOTARIG_REPEATS", "10"))
RACY_SCENARIO = (
    '[kernel.gemm]\ntime = "1ms"\n[sequence.request]\nsteps = [{ launch = "gemm", count = 3 }]\n'
    + format_pod("c", command=[PROGRAMS_DIR / "hip_family", CODE_OBJECT])
    + format_pod("shell", command=["sh", "-c", "for i in 1 2 3 4; do (echo $i | cat) & done; wait"])
    + format_pod(
        "service", steps='{ play = "request", count = 20, every = "9ms", arrival = "poisson" }'
    )
    + format_pod("python", command=[PYTHON, SCRIPTS_DIR / "concurrency.py"])
)


def get_fingerprint(result):
    outputs = [process["output"] for pod in result["pods"].values() for process in pod["processes"]]
    return result["status"], result["digest"], *outputs


@pytest.fixture
def cpu_load():
    processes = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(2)]
    yield
    for process in processes:
        process.kill()
        process.wait()


@pytest.mark.usefixtures("cpu_load")
def test_racy_programs_give_one_digest_and_one_output(quotarig):
    files = [quotarig.write_file(RACY_SCENARIO, f"{i}.toml") for i in range(RUN_COUNT)]
    half = RUN_COUNT // 2
    results = quotarig.run(*files[:half], "--jobs", 1).scenarios
    results += quotarig.run(*files[half:], "--jobs", 5, "--containment", "paths").scenarios
    assert len(results) == RUN_COUNT
    assert results[0]["status"] == "passed"
    assert {get_fingerprint(result) for result in results} == {get_fingerprint(results[0])}


def test_seed_determines_arrivals_and_thread_order(quotarig):
    first, second = (
        get_fingerprint(quotarig.run_scenario(RACY_SCENARIO, "--seed", seed).scenario)
        for seed in (1, 2)
    )
    assert first[1] != second[1]
    assert first[-1] != second[-1]


def test_seeds_produce_both_race_outcomes(quotarig):
    race = SCENARIOS_DIR / "examples/gate/race.toml"
    values = set()
    for seed in range(12):
        checks = quotarig.run(race, "--seed", seed).scenario["checks"]
        values.add(tuple(str(check["value"]) for check in checks))
    assert len(values) == 2


def test_concurrent_pod_startup_takes_no_virtual_time(quotarig):
    result = quotarig.run_scenario(
        "[[node]]\ngpus = 25\n" + format_pod(steps='{ call = "hipInit" }', extra="replicas = 100")
    )
    assert len({pod["metrics"]["runtime_s"] for pod in result.scenario["pods"].values()}) == 1
