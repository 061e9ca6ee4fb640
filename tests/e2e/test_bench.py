"""`quotarig bench`, and its regression check of the built-in limiter."""

import json
import math
import re
from xml.etree import ElementTree

import pytest
from conftest import BUILD_DIR, SOURCE_DIR, TOY_INTERPOSER

BASELINE = SOURCE_DIR / "tests/benchmarks/limiter/baseline.toml"
MISTUNED_LIMITER = BUILD_DIR / "tests/fixtures/mistuned_limiter/libquotarig-mistuned.so"
SINGLE_COLUMN = ("--world", "normal", "--column")

HEADER = 'duration = "2s"\n[cluster]\ncompute = "time"\n[kernel.k]\ntime = "5ms"\n'
BUSY_STEP = '{ launch = "k", for = "1h" }'
REQUEST_SEQUENCE = '[sequence.r]\nsteps = [{ launch = "k" }]\n'


def format_limited_pod(name="p", limit=25, steps=BUSY_STEP, extra="", gpus=1):
    limits = f'"amd.com/gpu" = {gpus}, "amd.com/gpumem" = 1024, "amd.com/gpucores" = {limit}'
    header = f"[[pod]]\nname = {json.dumps(name)}\nlimits = {{ {limits} }}\n{extra}\n"
    return f"{header}[[pod.process]]\nsteps = [{steps}]\n"


def run_bench(quotarig, *arguments):
    """Runs `quotarig bench`. The result's `report` is its JSON report, or None."""
    report = quotarig.directory / "bench.json"
    report.unlink(missing_ok=True)
    result = quotarig.invoke("bench", "--json", report, *arguments)
    result.report = json.loads(report.read_text()) if report.exists() else None
    return result


def get_pods(result):
    assert result.returncode == 0, result.stdout + result.stderr
    trials = result.report["trials"]
    return {(trial["column"], pod["name"]): pod for trial in trials for pod in trial["pods"]}


def get_missed_targets(result):
    assert result.report["targets"]
    return [target for target in result.report["targets"] if not target["met"]]


def test_built_in_limiter_meets_baseline_and_targets(quotarig):
    result = run_bench(quotarig, "--column", "ours", "--baseline", BASELINE)
    assert result.returncode == 0, result.stdout + result.stderr
    assert len(result.report["targets"]) == 10
    assert get_missed_targets(result) == []


def test_mistuned_limiter_fails_baseline(quotarig):
    arguments = (
        *SINGLE_COLUMN,
        "ours",
        "--baseline",
        BASELINE,
        "--filter",
        "alone[work=5ms",
        "--filter=four",
    )
    result = run_bench(quotarig, *arguments, "--interposer", f"ours={MISTUNED_LIMITER}")
    assert result.returncode == 1, result.stdout + result.stderr
    assert {trial["status"] for trial in result.report["trials"]} == {"passed"}
    assert re.search(r", ours, normal: error is \S+, and was ", result.stdout)


def test_sampled_cells_meet_targets_on_amd_hip(quotarig, amd_hip):
    cells = ["alone[work=5ms,limit=25]", "styles[work=graphs]", "two[pods=1ms+1ms]", "gpus"]
    cells += ["no-smi[smi=failing,neighbours=2]", "light[work=rare-bursts]"]
    result = run_bench(
        quotarig, *SINGLE_COLUMN, "ours", "--hip", amd_hip, *(f"--only={cell}" for cell in cells)
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert len(result.report["trials"]) == len(cells)
    assert get_missed_targets(result) == []


def test_every_column_runs_in_both_noise_profiles(quotarig):
    result = run_bench(
        quotarig,
        quotarig.write_file(HEADER + format_limited_pod()),
        "--interposer",
        f"toy={TOY_INTERPOSER}",
        "--load=preload",
    )
    assert result.returncode == 0, result.stdout + result.stderr
    errors = {
        (trial["world"], trial["column"]): trial["metrics"]["error"]
        for trial in result.report["trials"]
    }
    columns = ["none", "mask", "observer", "predictor", "ours", "toy"]
    assert list(errors) == [(world, name) for world in ("normal", "tripled") for name in columns]
    for world in ("normal", "tripled"):
        assert errors[world, "none"] == pytest.approx(74, abs=1)
        assert errors[world, "toy"] == pytest.approx(74, abs=1)  # toy limits only memory
        assert errors[world, "mask"] == pytest.approx(3, abs=1)
        assert errors[world, "ours"] == pytest.approx(0, abs=3)
    assert "simulated" in result.stdout


def test_unlimited_pods_get_half_of_gpu_each(quotarig):
    pods = get_pods(
        run_bench(
            quotarig,
            quotarig.write_file(HEADER + format_limited_pod("a", 20) + format_limited_pod("b", 80)),
            *SINGLE_COLUMN,
            "none",
        )
    )
    a, b = pods["none", "a"]["metrics"], pods["none", "b"]["metrics"]
    assert (a["error"], b["error"]) == (pytest.approx(30, abs=1), pytest.approx(-30, abs=1))
    assert a["overshoot"] == pytest.approx(30, abs=1)
    assert b["throughput_lost"] == pytest.approx(37.5, abs=1.5)
    assert a["fairness"] == pytest.approx(3.125**2 / 2 / (2.5**2 + 0.625**2), abs=0.01)
    assert (a["settling_s"], a["added_latency_p99_s"]) == (2, None)


def test_tripled_profile_increases_event_cost_and_sleep_overshoot(quotarig):
    sleep_sequence = '[sequence.r]\nsteps = [{ launch = "k", time = "1ms" }, { sleep = "1ms" }]\n'
    text = HEADER.replace('"2s"', '"500ms"').replace(
        "[kernel", 'sleep_overshoot = "200us"\n[kernel'
    )
    text += sleep_sequence + format_limited_pod("naps", steps='{ play = "r", for = "1h" }')
    text += format_limited_pod(
        "events", steps='{ launch = "k", time = "20us", depth = 4, for = "1h" }'
    )
    result = run_bench(quotarig, quotarig.write_file(text), "--column=none")
    normal, tripled = (
        [pod["wanted"] for pod in trial["pods"]] for trial in result.report["trials"]
    )
    assert normal[0] / tripled[0] == pytest.approx(2.6 / 2.2, abs=0.02)
    assert normal[1] / tripled[1] == pytest.approx(43 / 41, abs=0.01)


def test_reference_run_keeps_arrivals_node_and_kill_event(quotarig):
    """Each pod has its own node, so its run must equal its single-pod reference run."""
    nodes = '[[node]]\n[[node]]\nmodel = "mi250x"\n[[node]]\nmodel = "mi300a"\n'
    serve_step = '{ play = "r", for = "1h", every = "20ms", arrival = "poisson" }'
    text = (
        HEADER
        + REQUEST_SEQUENCE
        + nodes
        + format_limited_pod("a", 90, serve_step)
        + format_limited_pod("b", 90, serve_step)
    )
    text += format_limited_pod(
        "c", 90, f'{{ launch = "k", count = 20 }}, {serve_step}', 'cus = "0-31"'
    )
    text += '[[event]]\nat = "1s"\nkill = "b"\n'
    pods = get_pods(run_bench(quotarig, quotarig.write_file(text), *SINGLE_COLUMN, "none"))
    assert len({pod["wanted"] for pod in pods.values()}) == 3
    for pod in pods.values():
        assert pod["delivered"] == pytest.approx(pod["wanted"], abs=1e-3)
        assert pod["metrics"]["added_latency_p99_s"] == pytest.approx(0, abs=1e-4)


def test_reports_added_latency_and_share_per_gpu(quotarig):
    first = '{ play = "r", for = "1h", every = "50ms" }'
    second = '{ launch = "k", gpu = 1, for = "1h" }'
    parallel_step = f"{{ parallel = [[{first}], [{second}]] }}"
    text = (
        HEADER
        + REQUEST_SEQUENCE
        + "[[node]]\ngpus = 2\n"
        + format_limited_pod("p", 30, parallel_step, gpus=2)
    )
    text += format_limited_pod("free", 30, BUSY_STEP, 'compute = "none"', gpus=2)
    pods = get_pods(run_bench(quotarig, quotarig.write_file(text), *SINGLE_COLUMN, "none"))
    assert [round(pod["wanted"] / 10) for pod in pods.values()] == [1, 10]
    assert {pod["group"] for pod in pods.values()} == {"crowded"}
    assert pods["none", "p:0"]["metrics"]["added_latency_p99_s"] == pytest.approx(0.005, abs=0.001)


def test_reference_run_is_reused_only_for_equal_workloads(quotarig):
    matrix = '[matrix]\nlimit = [10, 20]\npause = ["5ms", "15ms"]\n'
    sequence = '[sequence.r]\nsteps = [{ launch = "k" }, { sleep = "${pause}" }]\n'
    text = (
        HEADER
        + matrix
        + sequence
        + format_limited_pod("p", '"${limit}"', '{ play = "r", for = "1h" }')
    )
    result = run_bench(quotarig, quotarig.write_file(text), *SINGLE_COLUMN, "none")
    actual = [
        (pod["limit"], pod["wanted"]) for trial in result.report["trials"] for pod in trial["pods"]
    ]
    expected = [(10, 50), (10, 25), (20, 50), (20, 25)]
    assert actual == [(limit, pytest.approx(busy, abs=1)) for limit, busy in expected]


def test_names_are_escaped_in_every_report(quotarig):
    name = 'a|<b>&"*'
    arguments = (
        quotarig.write_file(HEADER + format_limited_pod(), "x|<y>.toml"),
        "--interposer",
        f"{name}={TOY_INTERPOSER}",
    )
    arguments += ("--load=preload", *SINGLE_COLUMN, f"none,{name}", "--baseline=b.toml")
    assert run_bench(quotarig, *arguments, "--update").returncode == 0
    result = run_bench(quotarig, *arguments, "--markdown=r.md", "--plot=my plot.svg")
    assert result.returncode == 0, result.stdout + result.stderr
    markdown = (quotarig.directory / "r.md").read_text()
    assert r"| x\|\<y\> | none | +7" in markdown
    assert "(my%20plot.svg)" in markdown
    assert "simulated" in markdown
    plot = ElementTree.parse(quotarig.directory / "my plot.svg")
    assert name in [element.text for element in plot.iter()]
    # The point is at x = 25 % and y = almost 100 % of a 240-pixel square.
    circle = next(element for element in plot.iter() if element.tag.endswith("circle"))
    assert (float(circle.get("cx")), float(circle.get("cy"))) == (60, pytest.approx(2, abs=2))


def test_baseline_is_created_compared_and_updated(quotarig):
    path = quotarig.directory / "b.toml"

    def check_baseline(limits, *arguments):
        text = f"{HEADER}[matrix]\nlimit = {limits}\n" + format_limited_pod(limit='"${limit}"')
        toy_flags = (
            "--interposer",
            f"toy={TOY_INTERPOSER}",
            "--load=preload",
            *SINGLE_COLUMN,
            "toy",
        )
        return run_bench(
            quotarig, quotarig.write_file(text), *toy_flags, "--baseline", path, *arguments
        )

    def edit_baseline(old, new):
        path.write_text(re.sub(old, new, path.read_text(), count=1))

    assert check_baseline([10, 20]).returncode == 2
    assert check_baseline([10, 20], "--update").returncode == 0
    assert check_baseline([10, 20]).returncode == 0
    changed = check_baseline([20, 30])
    assert changed.returncode == 1
    assert "s[limit=30], toy, normal: it is not in the baseline" in changed.stdout
    assert "s[limit=10], toy, normal: it is in the baseline, but no longer a cell" in changed.stdout
    assert check_baseline([10, 20], "--filter=20").returncode == 0

    edit_baseline(r"\{ error = [\d.]+", "{ error = -95")  # the run is now better than the baseline
    assert check_baseline([10, 20]).returncode == 0
    edit_baseline(r"\{ error = -95", "{ error = 60")
    assert re.search(
        r"limit=10.*error is \+8\d.\d, and was \+60.0", check_baseline([10, 20]).stdout
    )
    edit_baseline(r"\nerror = 0.5", "\nerror = 20")
    assert check_baseline([10, 20]).returncode == 0

    def list_cells():
        return re.findall(r'^"(.*)" = ', path.read_text(), re.MULTILINE)

    assert check_baseline([20, 30], "--filter=30", "--update").returncode == 0
    assert list_cells() == ["s[limit=10]", "s[limit=20]", "s[limit=30]"]
    assert check_baseline([20, 30], "--update").returncode == 0
    assert list_cells() == ["s[limit=20]", "s[limit=30]"]
    assert "\nerror = 20\n" in path.read_text()


def test_run_matches_own_baseline_with_zero_tolerance(quotarig):
    text = (
        HEADER
        + REQUEST_SEQUENCE
        + format_limited_pod(limit=90, steps='{ play = "r", for = "1h", every = "30ms" }')
    )
    arguments = (quotarig.write_file(text), *SINGLE_COLUMN, "ours", "--baseline=b.toml")
    assert run_bench(quotarig, *arguments, "--update").returncode == 0
    path = quotarig.directory / "b.toml"
    header, rest = path.read_text().split("[tolerance]")
    path.write_text(header + "[tolerance]" + re.sub(r"(?m)^(\w+) = .*", r"\1 = 0", rest))
    result = run_bench(quotarig, *arguments)
    assert result.returncode == 0, result.stdout


def test_failed_run_has_no_metrics_and_writes_no_baseline(quotarig):
    text = HEADER + format_limited_pod(
        steps=f'{{ call = "hipMalloc", size = "2GiB" }}, {BUSY_STEP}'
    )
    result = run_bench(
        quotarig, quotarig.write_file(text), *SINGLE_COLUMN, "ours", "--baseline=b.toml", "--update"
    )
    assert result.returncode == 1
    (trial,) = result.report["trials"]
    assert (trial["status"], trial["metrics"]["error"]) == ("failed", None)
    assert "hipErrorOutOfMemory" in trial["message"]
    assert not (quotarig.directory / "b.toml").exists()


BARRIER_STEPS = f'{{ barrier = "go" }}, {BUSY_STEP}'
VALID_SCENARIO = HEADER + format_limited_pod()


@pytest.mark.parametrize(
    ("text", "arguments", "expected_message"),
    [
        (VALID_SCENARIO.replace('= "time"', '= "mask"'), [], "s.toml: there is nothing to measure"),
        (HEADER + format_limited_pod(limit=100), [], "s.toml: there is nothing to measure"),
        (
            HEADER
            + format_limited_pod("a", 5, BARRIER_STEPS)
            + format_limited_pod("b", 5, BARRIER_STEPS),
            [],
            "s.toml:18: .*a and b share the barrier",
        ),
        (
            VALID_SCENARIO + '[[event]]\nat = "1s"\nreset = "n0-gpu0"',
            [],
            "s.toml:13: .*changes GPU state",
        ),
        (
            VALID_SCENARIO,
            ["--column=our"],
            'unknown column "our"; the columns are none, mask, observer, predictor, ours',
        ),
        (VALID_SCENARIO, ["--interposer", TOY_INTERPOSER], "expected NAME=LIB"),
        (VALID_SCENARIO, ["--interposer", "x=s.toml"], "not a shared library"),
        (VALID_SCENARIO, ["--update"], "--update needs --baseline"),
        (VALID_SCENARIO, ["--world=tripled", "--real-time"], "requires --backend sim"),
        (VALID_SCENARIO, ["--plot=r", "--markdown=./r"], "must name different files"),
        (VALID_SCENARIO, ["--baseline=s.toml", "--update"], "must not replace the input s.toml"),
        (VALID_SCENARIO, ["--baseline=s.toml"], "s.toml.*not a baseline file"),
        (VALID_SCENARIO, ["--baseline=b.toml", "--column=none"], "but none is selected"),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) and "\n" not in value else "",
)
def test_unmeasurable_scenario_or_invalid_flag_is_rejected(
    quotarig, text, arguments, expected_message
):
    result = run_bench(quotarig, quotarig.write_file(text), *arguments)
    assert result.returncode == 2
    assert re.search(expected_message, result.stderr), result.stderr


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ('format = 2\nbackend = "sim"', "b.toml:1: .*format"),
        ('format = 1\nbackend = "hardware"', "recorded on the hardware backend, not sim"),
        ('format = 1\nbackend = "sim"\n[tolerance]\neror = 1', 'b.toml:4: unknown metric "eror"'),
        ('format = 1\nbackend = "sim"\n[tolerance]\nerror = -1', "b.toml:4: error must be"),
        ('format = 1\nbackend = "sim"\n[column.ours.ideal]', 'b.toml:3: unknown world "ideal"'),
        ('format = 1\nbackend = "sim"\n[column.ours.normal]\ns = 1', "b.toml:4: .*be a table"),
    ],
)
def test_invalid_baseline_is_rejected(quotarig, text, expected_message):
    result = run_bench(
        quotarig,
        quotarig.write_file(VALID_SCENARIO),
        "--baseline",
        quotarig.write_file(text.encode(), "b.toml"),
    )
    assert result.returncode == 2
    assert re.search(expected_message, result.stderr), result.stderr


@pytest.mark.parametrize(
    ("name", "count", "microseconds", "total_ms"),
    [
        ("decode", 555, [4.5, 5.2, 54, 70, 397], 9.8),
        ("decode-graph", 555, [4.5, 5.2, 54, 70, 397], 9.8),
        ("prefill", 527, [24, 133, 2657, 6813, 6903], 493),
    ],
)
def test_llm_workload_has_published_percentiles(name, count, microseconds, total_ms):
    tomllib = pytest.importorskip("tomllib")  # from Python 3.11
    model = tomllib.loads((SOURCE_DIR / "bench/workloads/llm.toml").read_text())
    (step,) = model["sequence"][name]["steps"]
    kernels = [step["kernels"][int(token)] for token in step["launches"].split() if token.isdigit()]
    times = sorted(float(model["kernel"][kernel]["time"].removesuffix("us")) for kernel in kernels)
    assert len(times) == count
    assert [
        times[math.ceil(quantile * count) - 1] for quantile in (0.1, 0.5, 0.9, 0.99, 1)
    ] == microseconds
    assert sum(times) / 1000 == pytest.approx(total_ms, abs=0.05)


def test_hardware_backend_gives_similar_errors_on_simulated_gpu(quotarig, amd_hip):
    quotarig.env["XDG_CACHE_HOME"] = str(quotarig.directory / "cache")
    scenario = HEADER.replace("[kernel", 'smi = "${smi}"\n[kernel') + format_limited_pod()
    scenario += '[matrix]\nsmi = ["working", "stuck"]\n'
    inner_command = [
        BUILD_DIR / "bin/quotarig",
        "bench",
        quotarig.write_file(scenario),
        "--backend=hardware",
    ]
    inner_command += ["--column=none,ours", "--json=bench.json"]
    result = quotarig.invoke(
        "exec", "--hip", amd_hip, "--interposer=none", "--compute=none", "--", *inner_command
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "The device was not real" in result.stdout
    assert "measured" not in result.stdout.splitlines()[-1]
    report = json.loads((quotarig.directory / "bench.json").read_text())
    assert (report["backend"], report["real_device"]) == ("hardware", False)
    trials = report["trials"]
    assert [trial["status"] for trial in trials] == ["passed"] * 2 + ["skipped"] * 2
    assert {trial["world"] for trial in trials} == {"normal"}
    errors = [trial["metrics"]["error"] for trial in trials[:2]]
    assert errors == [pytest.approx(72, abs=3), pytest.approx(0, abs=3)]
