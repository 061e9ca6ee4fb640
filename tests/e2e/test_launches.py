"""The `launches` step, checked by the virtual time that it takes."""

import pytest

WHOLE_GPU = 'limits = { "amd.com/gpu" = 1 }'


def run_launches(quotarig, lines, *arguments, keys=""):
    """Runs `lines` once to create the streams, and again as the measured sequence `round`."""
    return quotarig.run_scenario(
        f"""
        kernel = {{ a.time = "1ms", k = {{ time = "10ms", workgroups = 8 }}, z.time = "1ms" }}
        sequence.warm.steps = [{{ {keys} launches = '''{lines}''' }}]
        sequence.round.steps = [{{ {keys} launches = '''{lines}''' }}]
        [[pod]]
        name = "p"
        {WHOLE_GPU}
        process = [{{ steps = [{{ play = "warm" }}, {{ play = "round" }}] }}]
        [[expect]]
        pod = "p"
        metric = "latency_max_s"
        sequence = "round"
        min = 0
        """,
        *arguments,
    )


@pytest.mark.parametrize(
    ("lines", "milliseconds"),
    [
        ("k \n\n k 5ms  # with its own time \n 0", 25),
        ("k \n stream 1 \n k", 10),
        ("k 10ms 30400 \n stream 1 \n k 10ms 30400", 20),
        ("k \n stream 1 \n sync \n k", 20),
        ("k \n stream 1 \n k 1ms \n stream 0 \n k", 20),
        ("k 1ms \n stream 1 \n k \n stream 2 \n k 1ms \n sync \n k", 20),
        ("k \n pause 4ms \n k", 20),
        ("k \n pause 4ms \n pause 8ms \n k", 22),
        pytest.param("k 1us \n" * 200 + "pause 4ms \n k", 14, id="launching is part of a pause"),
        ("k \n sync \n pause 4ms \n k", 24),
        ("k \n stream 1 \n graph \n k 5ms \n k 7ms \n end \n k 1ms", 13),
    ],
)
def test_launches_have_expected_latency(quotarig, lines, milliseconds):
    result = run_launches(quotarig, lines, keys='kernels = ["k"],')
    assert result.returncode == 0, result.stdout + result.stderr
    (check,) = (check for check in result.scenario["checks"] if "latency" in check["name"])
    assert check["value"] * 1000 == pytest.approx(milliseconds, abs=0.1)


def test_launches_run_on_amd_hip(quotarig, amd_hip):
    result = run_launches(
        quotarig, "k \n stream 3 \n graph \n k 5ms \n k 7ms 2 \n end", "--hip", amd_hip
    )
    metrics = result.scenario["pods"]["p"]["metrics"]
    assert (metrics["kernels"], metrics["gpu_time_s"]) == (6, pytest.approx(0.044))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("k\ngemm", 'no kernel matches "gemm"'),
        ("k\nk 5", '(in line 2 of launches, "k 5")'),
        ("k 0s", "above zero"),
        ("k 1ms 0", "workgroups must be"),
        ("k 1ms 2 3", 'unexpected trailing text "3"'),
        ("1", "the kernel must be"),
        ("pause", "the pause's time is missing"),
        ("stream 256", "the stream's number must be"),
        ("graph\nk", "line without a matching"),
        ("graph\nsync", "only kernels"),
        ("graph\nend", "a graph needs"),
        ("k\nend", '"end" without a matching "graph"'),
        ("sync", "needs at least one kernel"),
    ],
)
def test_invalid_line_is_rejected(quotarig, lines, message):
    result = run_launches(quotarig, lines, keys='kernels = ["k"],')
    assert result.returncode == 2
    assert "s.toml:4: " in result.stderr
    assert message in result.stderr


def test_launches_run_on_selected_gpu(quotarig):
    """The pod's GPU 1 is n0-gpu0, because the allocator assigns the node's last GPU first."""
    result = quotarig.run_scenario(
        """
        kernel.k.time = "1ms"
        node = [{ gpus = 2 }]
        expect = [{ pod = "p", metric = "kernels", gpu = "n0-gpu0", equals = 2 }]
        [[pod]]
        name = "p"
        limits = { "amd.com/gpu" = 2 }
        process = [{ steps = [{ launches = "k \\n stream 1 \\n k", gpu = 1 }, { launch = "k" }] }]
        """
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_streams_are_per_thread(quotarig):
    thread_steps = '[{ launches = "stream 1 \\n k" }]'
    result = quotarig.run_scenario(
        f"""
        kernel.k = {{ time = "1s", workgroups = 8 }}
        [[pod]]
        name = "p"
        {WHOLE_GPU}
        process = [{{ steps = [{{ parallel = [{thread_steps}, {thread_steps}] }}] }}]
        """
    )
    metrics = result.scenario["pods"]["p"]["metrics"]
    assert (metrics["kernels"], metrics["runtime_s"]) == (2, pytest.approx(1, abs=0.1))


def test_graph_is_one_launch_and_failed_step_waits_for_its_kernels(quotarig):
    result = quotarig.run_scenario(
        f"""
        kernel.k.time = "1s"
        event = [{{ at = "0s", fail = "p", call = "hipGraphLaunch", status = "hipErrorNotReady" }}]
        [[pod]]
        name = "p"
        {WHOLE_GPU}
        [[pod.process]]
        steps = [{{ launches = "k \\n graph \\n k \\n k \\n end", expect = "hipErrorNotReady" }}]
        """
    )
    assert result.returncode == 0, result.stdout + result.stderr
    metrics = result.scenario["pods"]["p"]["metrics"]
    assert (metrics["kernels"], metrics["runtime_s"]) == (1, pytest.approx(1, abs=0.1))
