"""`quotarig explore`: its injected faults, false positives, detection and shrinking."""

import shlex
import signal

import pytest
import tomllib
from conftest import BUILD_DIR, FIRST_FIT_COMMAND, SCENARIOS_DIR, format_expect, format_pod
from test_allocation import format_response, make_constant_allocator

ALLOCATE_AND_FREE = SCENARIOS_DIR / "explore/allocate-and-free.toml"
CHURN = SCENARIOS_DIR / "explore/churn.toml"
SUITE = SCENARIOS_DIR / "conformance"
NARROW_RACE_FLAGS = ["--interposer", BUILD_DIR / "tests/fixtures/narrow_race/libnarrow_race.so"]

MALLOC_STEP = (
    '{ call = "hipMalloc", size = "600MiB", expect = ["hipSuccess", "hipErrorOutOfMemory"] }'
)
COMPETING_PROCESSES = f"""{format_pod()}
[[pod.process]]
name = "first"
steps = [{MALLOC_STEP}, {{ sleep = "500ms" }}]
[[pod.process]]
name = "second"
start = "100ms"
steps = [{MALLOC_STEP}, {{ sleep = "2s" }}]
"""


def get_interposer_flags(fault):
    return [
        "--interposer",
        BUILD_DIR / f"tests/fixtures/faulty_interposers/lib{fault}.so",
        "--load",
        "preload",
    ]


def format_event(**keys):
    keys = {"at": "0s", **keys}
    return "[[event]]\n" + "".join(f"{key.rstrip('_')} = '{keys[key]}'\n" for key in keys)


def run_explore(quotarig, *arguments):
    return quotarig.invoke("explore", "--json", "report.json", *arguments)


def get_violation(scenario_result):
    return scenario_result["checks"][0]["name"]


def get_metrics(result):
    return result.scenario["pods"]["p"]["metrics"]


def run_repeat_command(quotarig, scenario_result):
    """Runs the `repeat` command of `scenario_result`."""
    return quotarig.invoke(*shlex.split(scenario_result["repeat"])[1:], "--json", "report.json")


def get_reproducer_path(quotarig):
    (path,) = (quotarig.directory / "quotarig-failures").iterdir()
    return path


# Injected faults ----------------------------------------------------------------------------------


@pytest.mark.parametrize(("instruction", "charged"), [(1, 0), (6, 0), (7, 1), (1000, 1)])
def test_kill_is_injected_before_its_instruction(quotarig, containment, instruction, charged):
    kill = format_event(kill="p/first", call="hipMalloc", instruction=instruction)
    result = quotarig.run_scenario(COMPETING_PROCESSES + kill, *NARROW_RACE_FLAGS, containment)
    assert result.returncode == 0, result.stdout
    assert get_metrics(result)["out_of_memory"] == charged
    assert get_metrics(result)["exit_code"] == 137


@pytest.mark.parametrize(("instruction", "allocation_count"), [(2, 1), (3, 2), (6, 2), (7, 1)])
def test_pause_is_injected_before_its_instruction(quotarig, instruction, allocation_count):
    pause = format_event(pause="p/first", call="hipMalloc", instruction=instruction, for_="1s")
    result = quotarig.run_scenario(COMPETING_PROCESSES + pause, *NARROW_RACE_FLAGS)
    assert result.returncode == (1 if allocation_count == 2 else 0), (
        result.stdout
    )  # two exceed the limit
    assert get_metrics(result)["memory_peak"] == allocation_count * (600 << 20)


def test_pause_in_call_stops_only_calling_thread(quotarig):
    steps = f'{{ parallel = [[{MALLOC_STEP}], [{{ sleep = "100ms" }}, {MALLOC_STEP}]] }}'
    pause = format_event(pause="p", call="hipMalloc", instruction=4, for_="1s")
    result = quotarig.run_scenario(
        format_pod(steps='{ call = "hipInit" }, ' + steps) + pause, *NARROW_RACE_FLAGS
    )
    assert [
        check["name"] for check in result.scenario["checks"] if check["status"] == "failed"
    ] == ["p keeps to its limit"]
    assert get_metrics(result)["memory_peak"] == 1200 << 20


def test_kill_in_child_call_also_kills_parent(quotarig):
    steps = f'{MALLOC_STEP}, {{ fork = [{MALLOC_STEP}] }}, {{ sleep = "1h" }}'
    result = quotarig.run_scenario(
        format_pod(steps=steps) + format_event(kill="p", call="hipMalloc", nth=2, instruction=30)
    )
    assert result.returncode == 0, result.stdout
    assert get_metrics(result)["exit_code"] == 137
    assert result.scenario["elapsed_s"] < 1


def test_timed_pause_stops_any_program(quotarig):
    sleeping_pod = format_pod(command=["sh", "-c", "sleep 1; sleep 1"])
    result = quotarig.run_scenario(sleeping_pod + format_event(at="500ms", pause="p", for_="3s"))
    assert result.returncode == 0, result.stdout
    assert get_metrics(result)["runtime_s"] == pytest.approx(4.5, abs=0.01)


def test_delay_depends_on_seed_but_not_on_containment(quotarig):
    undelayed = format_pod(steps=", ".join([MALLOC_STEP] * 20))
    reference_elapsed_s = quotarig.run_scenario(undelayed).scenario["elapsed_s"]
    delayed = undelayed + format_event(delay="p", by="10ms")
    runs = [
        quotarig.run_scenario(delayed, *flags).scenario
        for flags in ([], ["--containment=paths"], ["--seed=2"])
    ]
    assert runs[0]["digest"] == runs[1]["digest"] != runs[2]["digest"]
    assert all(
        run["status"] == "passed" and run["elapsed_s"] > reference_elapsed_s + 0.005 for run in runs
    )


def test_unreached_injection_point_fails_scenario(quotarig):
    result = quotarig.run_scenario(
        COMPETING_PROCESSES + format_event(kill="p/first", call="hipMalloc", nth=2)
    )
    assert result.returncode == 1
    assert "call 2 of hipMalloc" in result.stdout


def test_real_time_skips_scenario_that_needs_ptrace(quotarig):
    result = quotarig.run_scenario(
        COMPETING_PROCESSES + format_event(pause="p/first", for_="1s"), "--real-time"
    )
    assert result.scenario["status"] == "skipped"


@pytest.mark.parametrize(
    ("keys", "expected_message"),
    [
        ({"pause": "p"}, "needs for"),
        ({"delay": "p"}, "needs by"),
        ({"kill": "p", "instruction": 3}, "only with call"),
        ({"kill": "p", "call": "hipMaloc"}, "hipMalloc"),
        ({"kill": "p", "call": "hipFree", "instruction": 0}, "from 1"),
        ({"kill": "p", "by": "1s"}, "only with delay"),
        ({"fail": "p", "call": "hipFree", "instruction": 3}, "only with kill or pause"),
    ],
)
def test_invalid_event_is_rejected(quotarig, keys, expected_message):
    result = quotarig.run_scenario(COMPETING_PROCESSES + format_event(**keys))
    assert result.returncode == 2
    assert expected_message in result.stderr


# No false positives -------------------------------------------------------------------------------


def test_built_in_interposer_passes_exhaustive_search(quotarig):
    result = run_explore(quotarig, ALLOCATE_AND_FREE, "--exhaustive")
    assert result.returncode == 0, result.stdout
    assert result.scenario["message"].endswith("instructions of 4 calls")


def test_built_in_interposer_passes_one_shard_on_amd_hip(quotarig, amd_hip):
    result = run_explore(
        quotarig, ALLOCATE_AND_FREE, "--exhaustive", "--shard=1/60", "--hip", amd_hip
    )
    assert result.returncode == 0, result.stdout


def test_built_in_limiter_tolerates_kills_and_pauses(quotarig):
    result = run_explore(quotarig, SCENARIOS_DIR / "explore/take-turns.toml", "--seeds=7")
    assert (result.returncode, result.scenario["message"]) == (0, "seeds 1 to 7"), result.stdout


@pytest.mark.parametrize(
    "interposer", [[], get_interposer_flags("NoFault")], ids=["ours", "NoFault"]
)
def test_legitimate_failures_are_not_violations(quotarig, interposer):
    # These cover barriers, shared memory, a GPU that another pod fills, and GPU loss.
    files = [SUITE / f"allocators/{name}.toml" for name in ("shared-block", "refused-by-the-card")]
    files += [SCENARIOS_DIR / "faults/gpu-lost.toml", CHURN]
    result = run_explore(quotarig, *files, "--set=by=hipMalloc", "--seeds=7", *interposer)
    assert result.returncode == 0, result.stdout
    assert set(result.get_by_name("message").values()) == {"seeds 1 to 7"}
    assert not (quotarig.directory / "quotarig-failures").exists()


# Detection and shrinking --------------------------------------------------------------------------

DETECTION_BY_FAULT = {
    "CheckThenCharge": ("explore/allocate-and-free", "", "keeps to its limit"),
    "NoCleanUp": ("explore/allocate-and-free", "", "gets the whole limit"),
    "TrustsPids": ("conformance/processes/exec", "", "step"),
    "OrphanedLock": ("explore/allocate-and-free", "", "does not hang"),
    "MissedAllocator": ("explore/churn", "by=hipMemCreate", "keeps to its limit"),
    "NoRollBack": ("conformance/allocators/refused-by-the-card", "", "step"),
    "WrongGpu": ("conformance/allocators/right-gpu", "by=hipMalloc", "step"),
    "PerProcess": ("explore/allocate-and-free", "", "keeps to its limit"),
    "RealTotal": ("conformance/reports/total", "by=hipGetDeviceProperties", "step"),
    "ChildRefunds": ("conformance/processes/child-exits", "", "keeps to its limit"),
    "BareNumber": ("conformance/settings/limit-spellings", "limit=4Gi", "step"),
    "UnreadableIsNone": ("conformance/settings/unreadable-limit", "limit=negative", "step"),
    "ReplaceableLimit": ("conformance/settings/child-keeps-the-limit", "change=raised", "limit"),
    "ReplaceableMask": (
        "conformance/masks/process-keeps-the-mask",
        "when=running change=widened",
        "cus_used",
    ),
}


def test_every_fault_has_detection_case():
    built = {
        path.stem.removeprefix("lib")
        for path in (BUILD_DIR / "tests/fixtures/faulty_interposers").glob("*.so")
    }
    assert built == {"NoFault", *DETECTION_BY_FAULT}


@pytest.mark.parametrize("fault", DETECTION_BY_FAULT)
def test_fault_is_detected_and_reproduced(quotarig, fault):
    file, cell, check = DETECTION_BY_FAULT[fault]
    set_flags = [f"--set={value}" for value in cell.split()]
    result = run_explore(
        quotarig,
        SCENARIOS_DIR / f"{file}.toml",
        *set_flags,
        "--seeds=100",
        *get_interposer_flags(fault),
    )
    assert result.returncode == 1, result.stdout + result.stderr
    assert check in get_violation(result.scenario)
    rerun = run_repeat_command(quotarig, result.scenario)
    assert rerun.returncode == 1
    assert rerun.scenario["digest"] == result.scenario["digest"]
    # The reproducer passes with a correct interposer.
    built_in_result = quotarig.run(rerun.scenario["file"], "--seed", result.scenario["seed"])
    assert built_in_result.returncode == 0, built_in_result.stdout


def test_four_instruction_race_is_detected_and_shrunk(quotarig):
    unrelated_pod = format_pod("other", steps='{ launch = "k", count = 3 }')
    quotarig.write_file('[kernel.k]\ntime = "1ms"', "kernels.toml")
    with_barrier = COMPETING_PROCESSES.replace(" }]", ' }, { barrier = "done" }]')
    name = quotarig.write_file(
        'include = ["kernels.toml"]\n' + with_barrier + unrelated_pod, 'a "b".toml'
    )
    known_failures = (
        "[[failure]]\nscenario = '*'\ncheck = '*/fresh gets *'\nreason = 'it never refunds'"
    )
    flags = [
        "--exhaustive",
        "--known-failures",
        quotarig.write_file(known_failures, "known.toml"),
        *NARROW_RACE_FLAGS,
    ]
    result = run_explore(quotarig, name, *flags)
    assert get_violation(result.scenario) == "p keeps to its limit"
    assert "p/first was paused in hipMalloc at libnarrow_race.so+0x" in result.stdout

    text = get_reproducer_path(quotarig).read_text()
    reproducer = tomllib.loads(text)
    assert [process["name"] for process in reproducer["pod"][0]["process"]] == ["first", "second"]
    assert len(reproducer["pod"]) == 1
    assert "kernel" not in reproducer
    assert [event["instruction"] for event in reproducer["event"]] == [3]
    assert run_repeat_command(quotarig, result.scenario).returncode == 1

    run_explore(quotarig, name, *flags, "--jobs=5")
    assert get_reproducer_path(quotarig).read_text() == text


def test_equivalent_instructions_are_deduplicated_and_known_failure_xfails(quotarig):
    known_failures = (
        "[[failure]]\nscenario = 's'\ncheck = '*/fresh gets *'\nreason = 'it never refunds'"
    )
    name = quotarig.write_file(format_pod(steps=MALLOC_STEP))
    result = run_explore(
        quotarig,
        name,
        "--exhaustive",
        "--known-failures",
        quotarig.write_file(known_failures, "k"),
        *NARROW_RACE_FLAGS,
    )
    assert (result.returncode, result.scenario["status"]) == (0, "xfailed")
    assert result.scenario["message"].startswith(
        "3 kills and 5 pauses for the 7 instructions of 1 call"
    )


def test_exhaustive_search_without_calls_warns(quotarig):
    result = run_explore(
        quotarig, quotarig.write_file(format_pod(command=["true"])), "--exhaustive"
    )
    assert "had nothing to try" in result.scenario["warnings"][0]


def test_sequence_named_barrier_is_removed_by_shrinking(quotarig):
    sequence = '[sequence.barrier]\nsteps = [{ sleep = "1ms" }]\n'
    run_explore(quotarig, quotarig.write_file(sequence + COMPETING_PROCESSES), "--interposer=none")
    assert "barrier" not in get_reproducer_path(quotarig).read_text()


# The allocator's ancestors are its reaper, a worker and quotarig, in that order.
WORKER_PID = "$(cut -d' ' -f4 /proc/$PPID/stat)"
QUOTARIG_PID = f"$(cut -d' ' -f4 /proc/{WORKER_PID}/stat)"


@pytest.mark.parametrize(
    ("kill_command", "status", "expected_message"),
    [
        (f"kill -KILL {WORKER_PID}", 1, "the worker process terminated unexpectedly"),
        (f"kill -TERM {QUOTARIG_PID}", -signal.SIGTERM, "interrupted"),
    ],
)
def test_violation_is_kept_when_shrinking_is_aborted(
    quotarig, kill_command, status, expected_message
):
    allocator = f"mkdir first && exec {FIRST_FIT_COMMAND}; {kill_command}; exec cat >/dev/null"
    result = run_explore(
        quotarig,
        quotarig.write_file(COMPETING_PROCESSES),
        "--interposer=none",
        "--allocator",
        allocator,
        "-j1",
    )
    assert (result.returncode, get_violation(result.scenario)) == (status, "p keeps to its limit")
    assert f"shrinking ended early: {expected_message}" in result.stdout
    assert f"the failure was not run again: {expected_message}" in result.stdout
    assert f"quotarig-failures/{get_reproducer_path(quotarig).name}" in result.scenario["repeat"]
    assert quotarig.run(get_reproducer_path(quotarig), "--interposer=none").returncode == 1


def test_reproducer_keeps_working_directory_of_command(quotarig):
    quotarig.write_file(b'test -n "$LD_AUDIT"', "subdirectory/job.sh")
    name = quotarig.write_file(
        COMPETING_PROCESSES + format_pod("job", command=["sh", "job.sh"]), "subdirectory/s.toml"
    )
    known_failures = (
        "[[failure]]\nscenario = 's'\ncheck = 'p keeps *'\nreason = 'nothing limits it'"
    )
    result = run_explore(
        quotarig,
        name,
        "--interposer=none",
        "--known-failures",
        quotarig.write_file(known_failures, "k"),
    )
    assert get_violation(result.scenario) == "job/main succeeds"
    assert list(result.scenario["pods"]) == ["job"]
    assert quotarig.run(get_reproducer_path(quotarig)).returncode == 0


def test_over_allocated_gpu_is_detected_and_shrunk(quotarig):
    allocator_flags = ["--allocator", make_constant_allocator(format_response(memory_mib=99_999))]
    result = run_explore(
        quotarig,
        quotarig.write_file(format_pod(extra="replicas = 6")),
        *allocator_flags,
        "--out=new/",
    )
    assert get_violation(result.scenario) == "n0-gpu0 is not overbooked"
    assert len(result.scenario["pods"]) == 2
    assert run_repeat_command(quotarig, result.scenario).returncode == 1


def test_check_that_built_in_interposer_also_fails_is_not_shrunk(quotarig):
    result = run_explore(
        quotarig,
        quotarig.write_file(COMPETING_PROCESSES + format_expect("out_of_memory", "equals = 2")),
    )
    assert get_violation(result.scenario) == "p out_of_memory"
    assert shlex.split(result.scenario["repeat"])[1:] == ["run", "s.toml", "--seed", "1"]
    assert not (quotarig.directory / "quotarig-failures").exists()


def test_fail_fast_skips_remaining_scenarios(quotarig):
    names = [quotarig.write_file(COMPETING_PROCESSES, "a.toml")]
    names += [
        quotarig.write_file(
            COMPETING_PROCESSES + format_expect("kernels", "min = 1"), f"{name}.toml"
        )
        for name in "bc"
    ]
    result = run_explore(quotarig, *names, "--fail-fast")
    assert result.get_by_name("status") == {"a": "skipped", "b": "failed", "c": "skipped"}


def test_merged_shards_equal_unsharded_search(quotarig):
    flags = [quotarig.write_file(COMPETING_PROCESSES), "--seeds=12", *NARROW_RACE_FLAGS]
    unsharded = run_explore(quotarig, *flags).scenario
    assert unsharded["seed"] > 1
    shard_files = [f"{index}.json" for index in (1, 2, 3)]
    for index, shard_file in enumerate(shard_files, 1):
        quotarig.invoke("explore", *flags, f"--shard={index}/3", "--json", shard_file)
    merged = quotarig.invoke("report", *shard_files, "--json", "report.json").scenario
    assert (merged["seed"], merged["digest"]) == (unsharded["seed"], unsharded["digest"])


@pytest.mark.parametrize(
    "flags",
    [
        ["--seeds=0"],
        ["--seeds=2", "--exhaustive"],
        ["--seeds=2", f"--seed={2**64 - 1}"],
        ["--real-time"],
        ["--out=s.toml"],
        ["--out=absent/folder"],
    ],
)
def test_invalid_flag_is_rejected(quotarig, flags):
    result = run_explore(quotarig, quotarig.write_file(COMPETING_PROCESSES), *flags)
    assert (result.returncode, result.stdout) == (2, "")
    assert flags[-1].split("=")[0] in result.stderr
