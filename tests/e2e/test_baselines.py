"""The observer and predictor baseline limiters: where each one works, and where it fails."""

import pytest
from conftest import BUILD_DIR

# The duration that interposer/baselines/predictor.cc predicts, by count and by workgroups.
PREDICTED_KERNEL = 'time = "1ms"\nworkgroups = 10000'
MISPREDICTED_KERNEL = 'time = "5ms"\nworkgroups = 10000'


@pytest.fixture(params=["ours", "amd"])
def hip_flags(request):
    return [] if request.param == "ours" else ["--hip", request.getfixturevalue("amd_hip")]


def measure_share(
    quotarig, baseline, kernel, *arguments, limit=30, pod_keys="", process_keys="", launch_keys=""
):
    """Returns the share of a pod that saturates the GPU, after 2 s for the limiter to converge."""
    result = quotarig.run_scenario(
        f"""
        [cluster]
        compute = "time"
        [[node]]
        model = "mi300x"
        name = "n"
        [kernel.k]
        {kernel}
        [[pod]]
        name = "p"
        limits = {{ "amd.com/gpu" = 1, "amd.com/gpumem" = 1024, "amd.com/gpucores" = {limit} }}
        {pod_keys}
        [[pod.process]]
        {process_keys}
        steps = [{{ launch = "k", for = "4s"{launch_keys} }}]
        [[expect]]
        pod = "p"
        metric = "share"
        from = "2s"
        to = "4s"
        min = 0
        """,
        *("--interposer", BUILD_DIR / f"lib/quotarig/libquotarig-{baseline}.so", *arguments),
    )
    assert result.returncode == 0, result.stdout + result.stderr
    (check,) = (check for check in result.scenario["checks"] if "share" in check["name"])
    return check["value"]


@pytest.mark.parametrize("launch_keys", ["", ", graph = true"])
def test_observer_limits_single_steady_pod(quotarig, hip_flags, launch_keys):
    share = measure_share(
        quotarig, "observer", 'time = "500us"', *hip_flags, launch_keys=launch_keys
    )
    assert share == pytest.approx(30, abs=3)


@pytest.mark.parametrize("smi", ["failing", "stuck"])
def test_observer_does_not_limit_without_smi(quotarig, smi):
    assert measure_share(quotarig, "observer", MISPREDICTED_KERNEL, pod_keys=f'smi = "{smi}"') > 95


@pytest.mark.parametrize("launch_keys", ["", ", graph = true"])
def test_predictor_limits_correctly_predicted_kernels(quotarig, hip_flags, launch_keys):
    share = measure_share(
        quotarig,
        "predictor",
        PREDICTED_KERNEL,
        *hip_flags,
        launch_keys=launch_keys,
        pod_keys='smi = "failing"',
    )
    assert share == pytest.approx(30, abs=1)


def test_predictor_shares_one_budget_between_processes_of_container(quotarig):
    share = measure_share(
        quotarig,
        "predictor",
        PREDICTED_KERNEL,
        process_keys="replicas = 3",
        launch_keys=", depth = 1",
    )
    assert share == pytest.approx(30, abs=1)


def test_predictor_charges_by_workgroups(quotarig):
    env_table = 'env = { QUOTARIG_PREDICT_BY = "workgroups" }'
    share = measure_share(
        quotarig, "predictor", 'time = "5ms"\nworkgroups = 50000', pod_keys=env_table
    )
    assert share == pytest.approx(30, abs=1)


def test_predictor_does_not_limit_longer_kernel_with_same_grid(quotarig):
    assert measure_share(quotarig, "predictor", MISPREDICTED_KERNEL) > 95


@pytest.mark.parametrize("baseline", ["observer", "predictor"])
def test_limit_of_100_does_not_throttle(quotarig, baseline):
    assert measure_share(quotarig, baseline, PREDICTED_KERNEL, limit=100) > 95
