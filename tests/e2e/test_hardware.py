"""The hardware backend, run as an unmodified program on AMD's HIP over a simulated GPU.

These tests cover integration only. No kernel code executes: the simulated device computes each
kernel's duration from its arguments.
"""

import json
import re
import signal
import statistics
from pathlib import Path

import pytest
from conftest import BUILD_DIR, PYTHON, format_expect, format_pod, wrap_survey_program

QUOTARIG = BUILD_DIR / "bin/quotarig"

KERNEL_TABLES = """
[kernel.gemm]
time = "2ms"
[kernel.read]
time = "1ms"
bound = "memory"
[kernel.mixed]
time = "300us"
bound = 0.4
[kernel.narrow]
time = "1ms"
workgroups = 24
"""


def format_limited_pod(name, steps, mib=4096, cores=25, gpus=1, extra=""):
    limits = f'"amd.com/gpu" = {gpus}, "amd.com/gpumem" = {mib}, "amd.com/gpucores" = {cores}'
    header = f'[[pod]]\nname = "{name}"\nlimits = {{ {limits} }}\n{extra}\n'
    return f"{header}[[pod.process]]\nsteps = [{steps}]\n"


def format_malloc(size, extra=""):
    return f'{{ call = "hipMalloc", size = "{size}"{extra} }}'


def format_launch(kernel, extra='for = "2s"'):
    return f'{{ launch = "{kernel}", {extra} }}'


EXPECT_OOM = ', expect = "hipErrorOutOfMemory"'
SLEEP = '{ sleep = "1s" }'
FREE = '{ call = "hipFree", of = "a" }'
AS_A = ', as = "a"'
WINDOW = 'from = "500ms"\nto = "1500ms"\nwindow = "500ms"\nmin = 1'

# Each pod allocates up to its limit while the other pod holds memory.
MEMORY_SCENARIO = (
    format_limited_pod(
        "small", f"{format_malloc('1GiB')}, {format_malloc('1', EXPECT_OOM)}, {SLEEP}", mib=1024
    )
    + format_limited_pod(
        "large",
        f"{format_malloc('1GiB', AS_A)}, {{ fork = [{{ exec = [{format_malloc('2GiB')}] }}] }}, "
        f"{SLEEP}, {FREE}, "
        f"{format_malloc('512MiB')}, {format_malloc('3GiB', EXPECT_OOM)}, {SLEEP}",
        mib=3072,
    )
    + format_expect("memory_used", 'at = "500ms"\nequals = "1GiB"', "*")
    + format_expect("memory_used", 'at = "1500ms"\nequals = "512MiB"', "large")
)
TIME_SCENARIO = (
    '[cluster]\ncompute = "time"\n'
    + format_limited_pod("a", format_launch("gemm"), cores=20)
    + format_limited_pod("b", format_launch("gemm"), cores=50)
    + format_expect("share", WINDOW, "*")
)
COMPARED_SCENARIOS = {
    "memory": MEMORY_SCENARIO,
    "time": TIME_SCENARIO,
    "masks": format_limited_pod("a", format_launch("gemm"))
    + format_limited_pod("b", format_launch("read"), cores=50)
    + format_limited_pod("c", format_launch("mixed", 'for = "2s", graph = true'))
    + format_expect("share", WINDOW, "*"),
    "leaking": format_limited_pod("a", format_launch("gemm", "count = 20"), cores=1)
    + format_limited_pod("b", format_launch("gemm", 'count = 200, cus = "8-39"'), cores=50),
    "alone": format_limited_pod(
        "a",
        f"{format_launch('narrow', 'count = 500, depth = 1')}, "
        f"{format_launch('mixed', 'count = 2000')}, "
        '{ launches = "gemm 5ms\\nstream 1\\nread\\nsync\\ngraph\\ngemm 50us\\nnarrow\\nend" }',
        cores=100,
    ),
    "two-gpus": '[[node]]\nmodel = "mi300x"\ngpus = 2\n'
    + format_limited_pod(
        "a",
        f"{format_malloc('1GiB', ', gpu = 1')}, {format_launch('gemm', 'count = 300, gpu = 1')}",
        gpus=2,
    )
    + format_expect("kernels", 'gpu = "n0-gpu0"\nmin = 0', "a"),
}

# Kernel durations are calibrated by measurement, and each pod also runs a probe kernel.
RELATIVE_TOLERANCE = 0.03
WINDOW_TOLERANCE = 1  # percentage points of share; only batch end times are observed
EXACT_METRICS = [
    "memory_peak",
    "cus_used",
    "shared_cus",
    "out_of_memory",
    "exit_code",
    "interposer_loaded",
]
APPROXIMATE_METRICS = ["kernels", "gpu_time_s", "share", "runtime_s"]


class SimulatedNode:
    """Runs `quotarig --backend hardware` inside a pod, so that it sees simulated GPUs."""

    def __init__(self, quotarig, hip, cache):
        self.quotarig = quotarig
        self.hip_library = hip
        self.program = QUOTARIG
        quotarig.env["XDG_CACHE_HOME"] = str(cache)

    def run(self, *arguments, outer_flags=(), wrapper=()):
        quotarig = self.quotarig
        outer_arguments = [
            "--hip",
            self.hip_library,
            "--interposer",
            "none",
            "--compute",
            "none",
            *outer_flags,
        ]
        inner_command = [
            self.program,
            "run",
            "--backend",
            "hardware",
            "--json",
            "report.json",
            *arguments,
        ]
        return quotarig.invoke("exec", *outer_arguments, "--", *wrapper, *inner_command)

    def run_scenario(self, text, *arguments, **options):
        return self.run(self.quotarig.write_file(text + KERNEL_TABLES), *arguments, **options)

    def wrap_survey_program(self, script):
        self.program = wrap_survey_program(self.quotarig.directory, script)


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def node(quotarig, amd_hip, shared_cache):
    return SimulatedNode(quotarig, amd_hip, shared_cache)


def assert_results_agree(measured, simulated):
    assert measured["status"] == simulated["status"] == "passed", measured["checks"]
    for name, expected in simulated["pods"].items():
        actual, context = measured["pods"][name], (measured["name"], name)
        assert actual["devices"] == expected["devices"], context
        for metric in EXACT_METRICS:
            assert actual["metrics"][metric] == expected["metrics"][metric], (*context, metric)
        for metric in APPROXIMATE_METRICS:
            expected_value = pytest.approx(expected["metrics"][metric], rel=RELATIVE_TOLERANCE)
            assert actual["metrics"][metric] == expected_value, (*context, metric)
    for actual, expected in zip(measured["checks"], simulated["checks"], strict=True):
        tolerance = WINDOW_TOLERANCE if actual["window_s"] else 0
        assert actual["value"] == pytest.approx(expected["value"], abs=tolerance), actual["name"]


def test_hardware_backend_matches_simulation_and_reports_simulated_device(node):
    files = [
        node.quotarig.write_file(text + KERNEL_TABLES, f"{name}.toml")
        for name, text in COMPARED_SCENARIOS.items()
    ]
    result = node.run(*files, outer_flags=["--gpus", 2])
    assert result.returncode == 0, result.stdout + result.stderr
    for measured, simulated in zip(
        result.scenarios, node.quotarig.run(*files).scenarios, strict=True
    ):
        assert_results_agree(measured, simulated)
        assert (measured["backend"], measured["real_device"]) == ("hardware", False)
        assert any("the device was not real" in warning for warning in measured["warnings"])
    leaking = result.get_by_name("pods")["leaking"]["a"]["metrics"]
    assert (leaking["cus_used"], leaking["shared_cus"]) == (5 * 38 + 3, 20)


def test_pods_are_isolated_without_namespaces(node):
    files = [
        node.quotarig.write_file(MEMORY_SCENARIO, "memory.toml"),
        node.quotarig.write_file(TIME_SCENARIO + KERNEL_TABLES, "time.toml"),
    ]
    private_tmp_script = 'echo $0 > $TMPDIR/name; sleep 1; test "$(cat $TMPDIR/name)" = $0'
    shell_pods = "".join(format_pod(name, ["sh", "-c", private_tmp_script, name]) for name in "ab")
    flag = "--containment=paths"
    result = node.run(*files, node.quotarig.write_file(shell_pods), flag, outer_flags=[flag])
    assert result.returncode == 0, result.stdout + result.stderr
    for simulated in node.quotarig.run(*files).scenarios:
        (measured,) = [
            scenario_result
            for scenario_result in result.scenarios
            if scenario_result["name"] == simulated["name"]
        ]
        assert_results_agree(measured, simulated)


def test_unsupported_scenario_is_skipped_and_unobservable_metric_is_null(node):
    unsupported = {
        "it injects a fault, with `lose`": '[[event]]\nat = "1s"\nlose = "n0-gpu0"\n',
        "it needs 2 GPUs, and this node has 1": '[[node]]\nmodel = "mi300x"\ngpus = 2\n',
        "it needs 2 nodes": '[[node]]\nmodel = "mi300x"\nreplicas = 2\n',
        "it needs the model mi325x": '[[node]]\nmodel = "mi325x"\n',
        "it needs the partition modes CPX": '[[node]]\nmodel = "mi300x"\npartition = "CPX"\n',
        "it needs ROCm 7, and this is ROCm 6": '[[node]]\nmodel = "mi300x"\nrocm = "7.0"\n',
    }
    for index, text in enumerate(unsupported.values()):
        node.quotarig.write_file(text + format_pod(steps=SLEEP), f"all/{index}.toml")
    unobservable = (
        format_pod("program", ["true"])
        + format_pod("pooled", steps='{ call = "hipMallocAsync", size = "8MiB" }')
        + format_expect("kernels", "equals = 99", "program")
        + format_expect("memory_peak", 'equals = "99B"', "pooled")
        + format_expect("shared_cus", "equals = 99", "pooled")
        + format_expect("kernels", "equals = 0", "pooled")
    )
    node.quotarig.write_file(unobservable, "all/unseen.toml")
    result = node.run("all")
    assert result.returncode == 0, result.stdout + result.stderr
    *skipped, executed = result.scenarios
    for scenario_result, reason in zip(skipped, unsupported, strict=True):
        assert (scenario_result["status"], scenario_result["message"][: len(reason)]) == (
            "skipped",
            reason,
        )
    statuses = [check["status"] for check in executed["checks"] if check["metric"]]
    assert statuses == ["skipped", "skipped", "skipped", "passed"]
    program = executed["pods"]["program"]
    assert program["metrics"]["share"] is program["devices"][0]["memory_peak"] is None
    assert "cannot see the kernels of program/main" in result.stdout


def test_busy_gpu_is_rejected_unless_allowed(node):
    allocate_and_run = (
        "import ctypes, subprocess, sys\n"
        "hip, block = ctypes.CDLL('libamdhip64.so'), ctypes.c_void_p()\n"
        "assert hip.hipMalloc(ctypes.byref(block), ctypes.c_size_t(2 << 30)) == 0\n"
        "sys.exit(subprocess.run(sys.argv[1:]).returncode)\n"
    )
    wrapper = [PYTHON, "-c", allocate_and_run]
    rejected = node.run_scenario(format_pod(steps=SLEEP), wrapper=wrapper)
    assert (rejected.returncode, rejected.scenarios) == (77, [])
    assert "0000:05:00.0, as 2048 MiB of it are in use: --allow-busy-gpus" in rejected.stderr
    allowed = node.run_scenario(format_pod(steps=SLEEP), "--allow-busy-gpus", wrapper=wrapper)
    assert allowed.returncode == 0
    assert "others may have been using the GPU at 0000:05:00.0" in allowed.stdout


def test_uses_visible_gpus_and_falls_back_to_rocm_smi(node):
    node.wrap_survey_program('echo $1 >> asked; test $1 != amd_smi && exec "$REAL" "$@"')
    outer_flags = ["--gpus", 3, "--json", node.quotarig.directory / "outer.json"]
    text = format_limited_pod("p", format_malloc("64GiB"), mib=65536)
    result = node.run_scenario(
        text, outer_flags=outer_flags, wrapper=["env", "HIP_VISIBLE_DEVICES=2"]
    )
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    assert (node.quotarig.directory / "asked").read_text().split()[:3] == [
        "hip",
        "amd_smi",
        "rocm_smi",
    ]
    (outer_result,) = json.loads((node.quotarig.directory / "outer.json").read_text())["scenarios"]
    (host,) = outer_result["pods"].values()
    assert [device["memory_peak"] >> 30 for device in host["devices"]] == [0, 0, 64]


def test_duplicate_amd_smi_entry_at_same_address_is_ignored(node):
    # Appends to the SMI response in fd 3 a copy of its GPU entry, with 100 GiB in use.
    stale_entry_script = (
        "import os, struct\n"
        "count, first, size = 4096, 4104, 72\n"
        "assert os.pread(3, 4, count) == struct.pack('I', 1)\n"
        "gpu = os.pread(3, size, first)\n"
        "os.pwrite(3, gpu[:16] + struct.pack('q', 100 << 30) + gpu[24:], first + size)\n"
        "os.pwrite(3, struct.pack('I', 2), count)\n"
        "open('added', 'w')\n"
    )
    (node.quotarig.directory / "stale.py").write_text(stale_entry_script)
    node.wrap_survey_program(f'"$REAL" "$@" || exit; test $1 != amd_smi || {PYTHON} stale.py')
    result = node.run_scenario(format_pod(steps=SLEEP))
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    assert (node.quotarig.directory / "added").exists()


def test_fork_after_gpu_initialization_is_skipped(node):
    malloc = format_malloc("1MiB")
    smi = '{ call = "amdsmi_get_gpu_memory_total" }'
    child = f"{{ fork = [{malloc}] }}"
    fork_after_exec = f"{{ fork = [{SLEEP}, {{ exec = [{child}] }}] }}"
    statuses = {
        f"{malloc}, {child}": "skipped",
        f'{malloc}, {{ fork = [{{ play = "s" }}] }}': "skipped",
        '{ play = "s", count = 2 }': "skipped",
        f"{{ parallel = [[{malloc}], [{SLEEP}]] }}, {{ exec = [{malloc}, {child}] }}": "skipped",
        f'{smi}, {child}, {{ play = "s" }}, {fork_after_exec}': "passed",
    }
    for index, steps in enumerate(statuses):
        text = f"[sequence.s]\nsteps = [{child}, {malloc}]\n" + format_pod(steps=steps)
        node.quotarig.write_file(text, f"all/{index}.toml")
    results = node.run("all").scenarios
    assert [result["status"] for result in results] == list(statuses.values())
    assert "a forked child cannot use a GPU that its parent has opened" in results[0]["message"]


def test_kernel_calibration_is_cached_until_gpu_changes(quotarig, amd_hip):
    cache = quotarig.directory / "cache"
    node = SimulatedNode(quotarig, amd_hip, cache)
    steps = f"{format_launch('gemm', 'count = 500')}, {format_launch('read', 'count = 1000')}"
    whole_gpu_pod = '[[pod]]\nname = "p"\nlimits = { "amd.com/gpu" = 1 }\n'
    text = f"{whole_gpu_pod}[[pod.process]]\nsteps = [{steps}]\n"
    text += format_expect("runtime_s", "min = 2\nmax = 2.05")

    def run_and_inspect_cache(*outer_flags):
        result = node.run_scenario(text, outer_flags=outer_flags)
        assert result.returncode == 0, result.stdout + result.stderr
        files = {path.suffix: path.stat().st_ino for path in cache.glob("quotarig/*/*")}
        return files, result.scenario["pods"]["p"]["devices"][0]["memory_mib"]

    first, _ = run_and_inspect_cache()
    assert sorted(first) == [".code", ".sizes"]
    assert run_and_inspect_cache()[0] == first
    slower_profile = 'base = "mi300x"\n[assumed]\nclock_mhz = 1500\nvram = "188GiB"\n'
    changed, memory_mib = run_and_inspect_cache(
        "--model", quotarig.write_file(slower_profile, "slower.toml")
    )
    assert (changed[".code"] == first[".code"], changed[".sizes"] == first[".sizes"]) == (
        True,
        False,
    )
    assert memory_mib == 188 * 1024


def test_html_report_shows_detected_gpu(node):
    smaller_profile = node.quotarig.write_file(
        'base = "mi300x"\n[assumed]\nvram = "188GiB"\n', "smaller.toml"
    )
    result = node.run_scenario(
        format_pod(steps=SLEEP), "--html=page.html", outer_flags=["--model", smaller_profile]
    )
    assert result.returncode == 0, result.stdout + result.stderr
    run = re.search(
        r'id="run-0">(.*)</script>', (node.quotarig.directory / "page.html").read_text()
    )
    assert [gpu["memory"] for gpu in json.loads(run[1])["gpus"]] == [188 << 30]


@pytest.mark.parametrize("target_pid", ["0", "$PPID"], ids=["as at Ctrl-C", "quotarig alone"])
def test_interrupt_during_gpu_query_writes_reports(quotarig, target_pid):
    quotarig.command = [
        wrap_survey_program(quotarig.directory, f"kill -INT {target_pid}; exec sleep 600")
    ]
    quotarig.popen_options["start_new_session"] = True
    result = quotarig.run_scenario(format_pod(steps=SLEEP), "--backend=hardware")
    assert (result.returncode, result.stderr) == (-signal.SIGINT, "")
    assert (result.scenario["status"], result.scenario["message"]) == ("skipped", "interrupted")

    doctor = quotarig.invoke("doctor")
    assert doctor.returncode == -signal.SIGINT
    assert "hardware:" not in doctor.stdout


def test_interrupt_during_kernel_calibration_skips_scenario(quotarig, amd_hip):
    node = SimulatedNode(quotarig, amd_hip, quotarig.directory / "cache")
    node.wrap_survey_program(
        'test $1 != size || { kill -TERM $PPID $$; exit 1; }; exec "$REAL" "$@"'
    )
    result = node.run_scenario(format_pod(steps=format_launch("gemm")))
    assert (result.scenario["status"], result.scenario["message"]) == ("skipped", "interrupted")


def test_missing_gpu_is_reported_with_cause(quotarig, amd_hip):
    quotarig.env["ROCR_VISIBLE_DEVICES"] = ""
    result = quotarig.run_scenario(
        format_pod(steps=SLEEP), "--backend", "hardware", "--hip", amd_hip
    )
    assert (result.returncode, result.scenarios) == (77, [])
    assert "/dev/kfd" in result.stderr or "ROCR_VISIBLE_DEVICES" in result.stderr


def test_other_rocm_in_library_path_is_ignored(quotarig, amd_hip):
    (quotarig.directory / "libamdhip64.so.7").symlink_to(Path(amd_hip).parent / "libhiprtc.so.6")
    quotarig.env |= {"LD_LIBRARY_PATH": str(quotarig.directory), "ROCR_VISIBLE_DEVICES": ""}
    result = quotarig.run_scenario(
        format_pod(steps=SLEEP), "--backend", "hardware", "--hip", amd_hip
    )
    assert result.returncode == 77
    assert "libamdhip64" not in result.stderr


def test_repeat_reports_statistics_and_failed_run(quotarig):
    requests = '{ play = "s", for = "1s", every = "10ms", arrival = "poisson" }'
    text = '[sequence.s]\nsteps = [{ sleep = "1ms" }]\n' + format_pod(steps=requests)
    counts = [
        quotarig.run_scenario(text, "--seed", seed).scenario["pods"]["p"]["metrics"]["requests"]
        for seed in range(5, 9)
    ]
    assert counts[0] != min(counts)
    check = format_expect("requests", f"min = {min(counts) + 1}")
    result = quotarig.run_scenario(text + check, "--seed", 5, "--repeat", 4)
    assert (result.returncode, result.scenario["seed"]) == (1, 5 + counts.index(min(counts)))
    spread = result.scenario["spread"]
    assert (spread["runs"], spread["failed"]) == (4, counts.count(min(counts)))
    assert spread["checks"] == [
        {
            "name": "p requests",
            "metric": "requests",
            "count": 4,
            "min": min(counts),
            "median": statistics.median(counts),
            "max": max(counts),
            "mean": pytest.approx(statistics.mean(counts)),
            "stddev": pytest.approx(statistics.stdev(counts)),
        }
    ]
    assert "3 of 4 runs passed" in result.stdout
    assert "p latency_max_s" in result.stdout
