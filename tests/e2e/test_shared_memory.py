"""Exported IPC memory, as the simulated GPU accounts it. See also checks/sharing.py."""

import pytest
from conftest import format_expect, format_pod


def format_export_steps(name):
    return f"""
        {{ call = "hipMalloc", size = "600MiB", as = "{name}" }},
        {{ call = "hipIpcGetMemHandle", of = "{name}" }},
        {{ sleep = "1s" }},
        {{ call = "hipFree", of = "{name}" }},
        {{ call = "hipMalloc", size = "600MiB", expect = "hipErrorOutOfMemory" }},
        {{ sleep = "1s" }},
        {{ call = "hipMalloc", size = "600MiB" }},
    """


OPEN_STEPS = '{ sleep = "500ms" }, { call = "hipIpcOpenMemHandle", of = "block" }, { sleep = "1s" }'
CLOSE_STEPS = '{ call = "hipIpcCloseMemHandle", of = "block" }, { sleep = "1s" }'
WITHIN_LIMIT = format_expect("memory_peak", 'max = "1GiB"')


@pytest.fixture(params=["built-in", "amd"])
def hip_flags(request):
    return ["--hip", request.getfixturevalue("amd_hip")] if request.param == "amd" else []


def test_import_in_same_container_keeps_allocation_charged(quotarig, hip_flags):
    importer = f"[[pod.process]]\nsteps = [{OPEN_STEPS}, {CLOSE_STEPS}]\n"
    result = quotarig.run_scenario(
        format_pod(steps=format_export_steps("block")) + importer + WITHIN_LIMIT, *hip_flags
    )
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("final_steps", [CLOSE_STEPS, ""], ids=["closes", "exits"])
def test_import_in_other_container_stays_charged_to_exporter(quotarig, containment, final_steps):
    # The import does not count against the importer's limit. HIP treats a handle with the caller's
    # PID as the caller's own, so the importer is its pod's second process.
    malloc_step = '{ call = "hipMalloc", size = "1000MiB" }'
    importer = format_pod("q", steps='{ sleep = "1ms" }')
    importer += f"[[pod.process]]\nsteps = [{OPEN_STEPS}, {malloc_step}, {final_steps}]\n"
    text = format_pod(steps=format_export_steps("block")) + importer + WITHIN_LIMIT
    result = quotarig.run_scenario(text, containment)
    assert result.returncode == 0, result.stdout + result.stderr
