"""The modelled cost of a call does not depend on the iteration of the loop that makes it."""

import pytest
from conftest import CODE_OBJECT, PROGRAMS_DIR, format_pod


def test_call_cost_is_equal_in_early_and_late_iterations(quotarig):
    config = quotarig.write_file('[kernel.gemm]\ntime = "1h"')
    result = quotarig.exec(
        "--gpumem", 1024, "--config", config, "--", PROGRAMS_DIR / "hip_call_cost", CODE_OBJECT
    )
    rows = [line.split() for line in result.stdout.splitlines()]
    assert (result.returncode, len(rows)) == (0, 7), result.stderr
    assert {name: late for name, _, late in rows} == {name: early for name, early, _ in rows}


@pytest.mark.parametrize(
    "steps",
    [
        '{ call = "hipMalloc", size = "1MiB", as = "b" }, { call = "hipFree", of = "b" }',
        '{ call = "hipHostMalloc", size = "1MiB", as = "b" }, { call = "hipHostFree", of = "b" }',
        '{ call = "hipMemGetInfo" }',
        '{ call = "hipGetLastError" }',
        '{ call = "hipStreamSynchronize" }',
        '{ call = "hsa_agent_get_info" }',
        '{ call = "rsmi_dev_memory_usage_get" }',
        '{ call = "amdsmi_get_gpu_memory_total" }',
    ],
)
def test_latency_of_a_sequence_is_independent_of_its_count(quotarig, steps):
    def measure_latency(round_count):
        workload = format_pod(steps=f'{{ play = "s", count = {round_count} }}')
        result = quotarig.run_scenario(f"[sequence.s]\nsteps = [{steps}]\n{workload}").scenario
        assert result["status"] == "passed"
        return result["pods"]["p"]["metrics"]["latency_p90_s"]

    assert measure_latency(6000) == measure_latency(100)
