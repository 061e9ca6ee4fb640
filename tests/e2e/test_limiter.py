"""The time limiter, on scenarios. conformance/interposer/launches.py covers the launch APIs."""

import pytest
from conftest import BUILD_DIR, SCENARIOS_DIR, format_expect

SUITE = SCENARIOS_DIR / "limiter"
MISTUNED_LIMITER = BUILD_DIR / "tests/fixtures/mistuned_limiter/libquotarig-mistuned.so"


def test_built_in_limiter_passes_suite(quotarig):
    result = quotarig.run(SUITE)
    assert result.returncode == 0, result.stdout


def test_every_scenario_fails_without_limiter(quotarig):
    result = quotarig.run(SUITE, "--interposer", "none")
    assert set(result.get_by_name("status").values()) == {"failed"}


def test_mistuned_limiter_fails_suite(quotarig):
    assert quotarig.run(SUITE / "neighbours.toml", "--interposer", MISTUNED_LIMITER).returncode == 1


def test_limiter_works_on_amd_hip_without_namespaces(quotarig, amd_hip):
    arguments = ("--set", "smi=failing", "--hip", amd_hip, "--containment=paths")
    result = quotarig.run(SUITE / "neighbours.toml", *arguments)
    assert result.returncode == 0, result.stdout


def format_busy_pod(name, limit, step):
    limits = f'"amd.com/gpu" = 1, "amd.com/gpumem" = 1024, "amd.com/gpucores" = {limit}'
    return (
        f'[[pod]]\nname = "{name}"\nlimits = {{ {limits} }}\nprocess = [{{ steps = [{step}] }}]\n'
    )


CLUSTER = '[cluster]\ncompute = "time"\nsleep_overshoot = "50us"\n[kernel.k]\ntime = "100us"\n'


@pytest.mark.parametrize("limit", [50, 70, 90])
def test_limiter_thread_sleeps_after_refund(quotarig, limit):
    """If the thread polls instead, 300 ms of this scenario take minutes of wall time."""
    text = f'duration = "300ms"\n{CLUSTER}'
    text += format_busy_pod("a", limit, '{ launch = "k", for = "1h" }')
    text += format_busy_pod("b", 100 - limit, '{ launch = "k", time = "50ms", for = "1h" }')
    result = quotarig.run_scenario(
        text + format_expect("kernels", "min = 100", "a"), "--timeout", 10
    )
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("rocm", ["6.1", "6.2"])
def test_graph_packet_is_not_forwarded_while_hip_copies_it(quotarig, rocm):
    graph_step = '{ launch = "k", time = "2us", graph = true, depth = 1000, count = 100000 }'
    text = f'{CLUSTER}[[node]]\nrocm = "{rocm}"\n' + format_busy_pod("p", 90, graph_step)
    result = quotarig.run_scenario(text + format_expect("kernels", "min = 100000\nmax = 100000"))
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.scenario["warnings"] == []
