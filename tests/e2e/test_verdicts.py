"""Runs that must fail without any [[expect]], and similar runs that must pass."""

import json

import pytest
from conftest import BUILD_DIR, DEFAULT_LIMITS, format_expect, format_pod

STALLING_LIBRARY = (
    BUILD_DIR / "tests/fixtures/faulty_interposers/stalling/libstalling_interposer.so"
)
STALLING_FLAGS = ["--interposer", STALLING_LIBRARY, "--load=preload"]
KERNEL_TABLE = '[kernel]\nk = { time = "1ms" }\nslow = { time = "1s" }\nendless = { time = "1h" }\n'
LAUNCH = '{ launch = "k", for = "1h" }'
MALLOC = '{ call = "hipMalloc", size = "1MiB", as = "b" }'
TIME_LIMIT = 'compute = "time"\n'


def get_failures(result):
    assert result.returncode in (0, 1), result.stderr
    checks = result.scenario["checks"]
    failures = {check["name"]: check["message"] for check in checks if check["status"] == "failed"}
    assert result.returncode == bool(failures)
    return failures


def make_malloc(size, extra=""):
    return f'{{ call = "hipMalloc", size = "{size}"{extra} }}'


def make_process(steps, name="second", extra=""):
    return f'[[pod.process]]\nname = "{name}"\n{extra}\nsteps = [{steps}]\n'


# Memory limits ------------------------------------------------------------------------------------

HOLD = make_malloc("600MiB") + ', { sleep = "1s" }'
OVER_LIMIT = {
    "one block": format_pod(steps=make_malloc("100GiB")),
    "one page past the reserve": format_pod(steps=make_malloc(f"{1088 * 1024 + 4}KiB")),
    "two processes": format_pod(steps=HOLD) + make_process(HOLD),
    "a forked child": format_pod(steps=f"{{ fork = [{make_malloc('2GiB')}] }}"),
    "a brief peak after many changes": (
        f'[sequence.s]\nsteps = [{MALLOC}, {{ call = "hipFree", of = "b" }}]\n'
        + format_pod(
            steps='{ play = "s", count = 12000 }, '
            + make_malloc("2GiB", ', as = "c"')
            + ', { call = "hipFree", of = "c" }, { play = "s", count = 12000 }'
        )
    ),
    "unrelated variables": format_pod(
        steps=make_malloc("2GiB"),
        extra='env = { HIP_VISIBLE_DEVICES = "0", HIP_DEVICE_MEMORY_SHARED_CACHE = "/tmp/x" }',
    ),
    "a lower limit in env": format_pod(
        steps=make_malloc("600MiB"), extra='env = { HIP_DEVICE_MEMORY_LIMIT_0 = "512m" }'
    ),
    "an exported block": format_pod(
        steps=make_malloc("2GiB", ', as = "b"') + ', { call = "hipIpcGetMemHandle", of = "b" }'
    ),
}


@pytest.mark.parametrize("name", OVER_LIMIT)
def test_memory_over_the_limit_fails(quotarig, name):
    assert list(get_failures(quotarig.run_scenario(OVER_LIMIT[name], *STALLING_FLAGS))) == [
        "p keeps to its limit"
    ]


# HIP rejects a handle whose owner has the importer's PID, as is true of two pods' first processes.
IMPORT_IN_CHILD = (
    '{ fork = [{ sleep = "1s" }, { call = "hipIpcOpenMemHandle", of = "b" }, { sleep = "3s" }] }'
)
WITHIN_LIMIT = {
    "the reserve": format_pod(steps=make_malloc("1088MiB")),
    "one process after another": format_pod(steps=HOLD) + make_process(HOLD, extra='start = "2s"'),
    "a higher limit in env": format_pod(
        steps=make_malloc("2GiB"), extra='env = { HIP_DEVICE_MEMORY_LIMIT_0 = "2g" }'
    ),
    "a freed block that another pod maps": "[[node]]\ngpus = 1\n"
    + format_pod(
        steps=make_malloc("1000MiB", ', as = "b"')
        + ', { call = "hipIpcGetMemHandle", of = "b" }, { sleep = "2s" }, '
        + '{ call = "hipFree", of = "b" }, '
        + make_malloc("1000MiB")
    )
    + format_pod("q", steps=IMPORT_IN_CHILD),
}


EXPORT = ', { call = "hipIpcGetMemHandle", of = "b" }, { sleep = "2s" }'
FREE = '{ call = "hipFree", of = "b" }'
EXPORT_1000_MIB = make_malloc("1000MiB", ', as = "b"') + EXPORT
OPEN_AND_CLOSE = IMPORT_IN_CHILD.replace(
    '{ sleep = "3s" }', '{ call = "hipIpcCloseMemHandle", of = "b" }'
)
WITHIN_LIMIT["an ended process's block that another pod maps"] = (
    "[[node]]\ngpus = 1\n"
    + format_pod(steps=EXPORT_1000_MIB)
    + make_process(HOLD, extra='start = "3s"')
    + format_pod("q", steps=IMPORT_IN_CHILD)
)
IMPORTED_OVER_LIMIT = {
    "one block": format_pod(steps=make_malloc("100GiB", ', as = "b"') + EXPORT),
    "a second block": format_pod(steps=f"{EXPORT_1000_MIB}, {HOLD}"),
    "two blocks after the free": format_pod(steps=f"{EXPORT_1000_MIB}, {FREE}, {HOLD}, {HOLD}"),
    "a freed block that a sibling maps": format_pod(steps=f"{EXPORT_1000_MIB}, {FREE}, {HOLD}")
    + make_process(IMPORT_IN_CHILD),
}


@pytest.mark.parametrize("importer", [IMPORT_IN_CHILD, OPEN_AND_CLOSE], ids=["open", "closed"])
@pytest.mark.parametrize("name", IMPORTED_OVER_LIMIT)
def test_import_does_not_exempt_memory_of_exporter(quotarig, name, importer):
    scenario = "[[node]]\ngpus = 1\n" + IMPORTED_OVER_LIMIT[name] + format_pod("q", steps=importer)
    assert list(get_failures(quotarig.run_scenario(scenario, *STALLING_FLAGS))) == [
        "p keeps to its limit"
    ]


@pytest.mark.parametrize("name", WITHIN_LIMIT)
def test_memory_within_the_limit_passes(quotarig, name):
    assert get_failures(quotarig.run_scenario(WITHIN_LIMIT[name], *STALLING_FLAGS)) == {}


@pytest.mark.parametrize(
    ("metric", "status"), [("out_of_memory", "xfailed"), ("kernels", "failed")]
)
def test_only_a_known_failure_of_enforcement_covers_the_limit(quotarig, metric, status):
    known_failures = quotarig.write_file(
        f'[[failure]]\nscenario = "s"\ncheck = "p {metric}"\nreason = "r"\n', "known.toml"
    )
    scenario = OVER_LIMIT["one block"] + format_expect(metric, "min = 1")
    assert (
        quotarig.run_scenario(
            scenario, *STALLING_FLAGS, "--known-failures", known_failures
        ).scenario["status"]
        == status
    )


def test_memory_is_not_checked_without_an_interposer(quotarig):
    assert get_failures(quotarig.run_scenario(OVER_LIMIT["one block"], "--interposer=none")) == {}


def test_each_container_and_gpu_has_its_own_limit(quotarig):
    second_gpu = make_malloc("1500MiB", ", gpu = 1")
    scenario = f"""
        [[node]]
        gpus = 2
        [[pod]]
        name = "p"
        [[pod.container]]
        name = "small"
        limits = {{ "amd.com/gpu" = 2, "amd.com/gpumem" = 1024, "amd.com/gpucores" = 25 }}
        process = [{{ steps = [{make_malloc("100MiB")}, {second_gpu}] }}]
        [[pod.container]]
        name = "large"
        limits = {{ "amd.com/gpu" = 2, "amd.com/gpumem" = 2048, "amd.com/gpucores" = 25 }}
        process = [{{ steps = [{make_malloc("1500MiB")}, {second_gpu}] }}]
    """
    failures = get_failures(quotarig.run_scenario(scenario, *STALLING_FLAGS))
    assert list(failures) == ["p/small keeps to its limit"]
    assert "held 1500 MiB of n0-gpu" in failures["p/small keeps to its limit"]


ALLOCATE_2_GIB = (
    "import ctypes; hip = ctypes.CDLL('libamdhip64.so', ctypes.RTLD_GLOBAL); "
    "hip.hipMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(2 << 30))"
)


def test_commands_exec_and_replay_check_the_limit(quotarig):
    command = ["python3", "-c", ALLOCATE_2_GIB]
    result = quotarig.run_scenario(
        format_pod(command=command), *STALLING_FLAGS, "--record=record.json"
    )
    assert list(get_failures(result)) == ["p keeps to its limit"]
    assert quotarig.invoke("replay", "record.json", *STALLING_FLAGS).returncode == 1
    result = quotarig.exec("--gpumem=1024", *STALLING_FLAGS, "--", *command)
    assert (result.returncode, result.scenario["status"]) == (125, "failed")
    assert "held 2 GiB of n0-gpu0, under a limit of 1 GiB" in result.stderr
    assert quotarig.exec("--gpumem=1024", "--", *command).returncode == 0


# Hangs --------------------------------------------------------------------------------------------


def make_stalled_pod(function, steps, extra="", **settings):
    env = {"STALL_IN": function, **{f"STALL_{key.upper()}": settings[key] for key in settings}}
    table = ", ".join(f"{name} = {json.dumps(str(value))}" for name, value in env.items())
    return format_pod(extra=extra) + make_process(steps, "main", f"env = {{ {table} }}")


def run_until(quotarig, scenario, *flags, duration="4s"):
    return get_failures(
        quotarig.run_scenario(f'duration = "{duration}"\n{KERNEL_TABLE}{scenario}', *flags)
    )


HANGS = [
    ("hipMalloc", MALLOC, {}),
    ("hipMalloc", f'{{ sleep = "3s" }}, {MALLOC}', {}),
    ("hipMalloc", f"{{ fork = [{MALLOC}] }}", {}),
    ("hipMalloc", f"{{ exec = [{MALLOC}] }}", {}),
    ("hipMalloc", f'{{ parallel = [[{MALLOC}], [{{ launch = "endless" }}]] }}', {}),
    ("hipFree", f'{MALLOC}, {{ call = "hipFree", of = "b" }}', {}),
    ("hipFree", f'{{ parallel = [[{MALLOC}, {{ call = "hipFree", of = "b" }}], [{LAUNCH}]] }}', {}),
    ("hipMemcpyAsync", f'{MALLOC}, {{ copy = "b" }}', {}),
    ("hipModuleLoadData", LAUNCH, {}),
    ("hipModuleLaunchKernel", LAUNCH, {}),
    ("hipModuleLaunchKernel", LAUNCH, {"skip": 500}),
    ("hipModuleLaunchKernel", LAUNCH, {"skip": 200, "extra": TIME_LIMIT}),
    ("hipModuleLaunchKernel", '{ launches = "k\\nk" }', {"skip": 1}),
    ("hipGraphLaunch", '{ launch = "k", count = 4, graph = true }', {}),
    ("hipEventSynchronize", LAUNCH, {"skip": 9, "after": 1}),
    ("hipStreamSynchronize", '{ launch = "k" }', {"after": 1}),
    ("hipStreamSynchronize", '{ launch = "k" }', {"extra": TIME_LIMIT}),
    (
        "hipStreamSynchronize",
        f'{{ parallel = [[{{ launch = "k" }}], [{LAUNCH}]] }}',
        {},
    ),
    ("hipDeviceSynchronize", '{ call = "hipDeviceSynchronize" }', {}),
    ("hsa_memory_allocate", '{ call = "hsa_memory_allocate", size = "1MiB" }', {}),
    ("rsmi_init", '{ call = "rsmi_dev_memory_total_get" }', {}),
    ("exit", MALLOC, {}),
    ("exit", f"{{ fork = [{MALLOC}] }}", {}),
    ("hipMalloc", f'{{ sleep = "3.85s" }}, {MALLOC}', {}),
    ("hipFree", f"{MALLOC}, {{ parallel = [[{LAUNCH}], [{FREE}]] }}", {"extra": TIME_LIMIT}),
    (
        "hipStreamSynchronize",
        f'{{ parallel = [[{{ launch = "k" }}], [{LAUNCH}]] }}',
        {"extra": TIME_LIMIT},
    ),
]


@pytest.mark.parametrize(("function", "steps", "settings"), HANGS)
def test_call_that_never_returns_fails(quotarig, function, steps, settings):
    failures = run_until(quotarig, make_stalled_pod(function, steps, **settings), *STALLING_FLAGS)
    assert list(failures) == ["p/main does not hang"]
    assert failures["p/main does not hang"].startswith(f"{function} was called at ")


def test_hang_before_the_first_step_fails(quotarig):
    failures = run_until(
        quotarig, make_stalled_pod("constructor", MALLOC), *STALLING_FLAGS, duration="1s"
    )
    assert "its first step had not begun" in failures["p/main does not hang"]


def test_hang_in_a_constructor_after_exec_fails(quotarig):
    steps = f'{{ exec = [{MALLOC}], env = {{ STALL_IN = "constructor" }} }}'
    failures = run_until(quotarig, format_pod(steps=steps), *STALLING_FLAGS)
    assert failures["p/main does not hang"].startswith("exec was called at ")


@pytest.mark.parametrize(
    ("function", "steps"),
    [
        ("hipFree", f"{MALLOC}, {FREE}"),
        ("hipDeviceSynchronize", '{ call = "hipDeviceSynchronize" }'),
        ("hipStreamSynchronize", '{ launch = "k" }'),
        ("hipModuleLaunchKernel", LAUNCH),
    ],
)
def test_hang_under_time_limit_fails_despite_busy_sibling(quotarig, function, steps):
    scenario = make_stalled_pod(function, steps, TIME_LIMIT) + make_process(LAUNCH)
    assert list(run_until(quotarig, scenario, *STALLING_FLAGS)) == ["p/main does not hang"]


@pytest.mark.parametrize("duration", ["60ms", "150ms"])
def test_hang_fails_in_a_short_run(quotarig, duration):
    failures = run_until(
        quotarig, make_stalled_pod("hipMalloc", MALLOC), *STALLING_FLAGS, duration=duration
    )
    assert list(failures) == ["p/main does not hang"]


@pytest.mark.parametrize(
    "event",
    [
        'at = "3s"\nkill = "p"',
        'at = "1s"\ndelay = "p"\nby = "1s"',
        'at = "0s"\ndelay = "p"\nby = "10ms"',
        'at = "1s"\npause = "p"\nfor = "1h"',
    ],
)
def test_hang_fails_despite_unrelated_event(quotarig, event):
    scenario = make_stalled_pod("hipMalloc", MALLOC) + f"[[event]]\n{event}\n"
    assert list(run_until(quotarig, scenario, *STALLING_FLAGS)) == ["p/main does not hang"]


def test_hang_fails_when_stop_ends_it_beside_a_busy_pod(quotarig):
    stalled = make_stalled_pod("hipStreamSynchronize", '{ launch = "k" }', 'stop = "1s"')
    failures = run_until(quotarig, stalled + format_pod("q", steps=LAUNCH), *STALLING_FLAGS)
    assert list(failures) == ["p/main does not hang"]
    assert failures["p/main does not hang"].endswith("was stopped at 1s")


def test_hang_fails_after_a_pause_has_ended(quotarig):
    pause = '[[event]]\nat = "100ms"\npause = "p"\nfor = "1s"\n'
    assert run_until(quotarig, make_stalled_pod("hipMalloc", MALLOC) + pause, *STALLING_FLAGS)


def make_event(text):
    return f'[[event]]\nat = "500ms"\n{text}\n'


LOOP = f'[sequence.s]\nsteps = [{MALLOC}, {{ call = "hipFree", of = "b" }}]\n'
RUN_LOOP = '{ play = "s", for = "1h" }'
SLOW_CALLS = {
    "a call that has just begun": make_stalled_pod("hipMalloc", f'{{ sleep = "3.91s" }}, {MALLOC}'),
    "a call that is always slow": LOOP + make_stalled_pod("hipMalloc", RUN_LOOP, ms=1500),
    "a launch that sleeps off its debt": make_stalled_pod(
        "hipModuleLaunchKernel",
        '{ launch = "slow", count = 9, depth = 1 }',
        TIME_LIMIT,
        skip=1,
        ms=3000,
    ),
    "a call that has just begun at a kill": make_stalled_pod(
        "hipMalloc", f'{{ sleep = "450ms" }}, {MALLOC}'
    )
    + make_event('kill = "p"'),
    "a wait for the lock of a killed sibling": make_stalled_pod(
        "hipMalloc", f'{{ sleep = "3.5s" }}, {MALLOC}'
    )
    + make_process(LAUNCH)
    + '[[event]]\nat = "3.4s"\nkill = "p/second"\n',
    "a wait for the lock of a free behind a kernel": make_stalled_pod(
        "hipMalloc",
        f'{MALLOC}, {{ parallel = [[{{ launch = "endless" }}], [{{ sleep = "1s" }}, {FREE}], '
        f'[{{ sleep = "2s" }}, {make_malloc("1MiB")}]] }}',
        skip=1,
    ),
}


@pytest.mark.parametrize("name", SLOW_CALLS)
def test_slow_call_is_not_a_hang(quotarig, name):
    assert run_until(quotarig, SLOW_CALLS[name], *STALLING_FLAGS) == {}


ONE_PERCENT = format_pod(extra=TIME_LIMIT).replace(
    DEFAULT_LIMITS, DEFAULT_LIMITS.replace("25", "1")
)
AFTER_ONE_SECOND = '{ sleep = "1s" }, '
WAITS = {
    "a running kernel": format_pod(steps='{ launch = "endless" }'),
    "a deep queue": format_pod(steps='{ launch = "slow", count = 100000, depth = 60000 }'),
    "other threads behind a running kernel": format_pod(
        steps='{ parallel = [[{ launch = "endless" }], '
        f'[{AFTER_ONE_SECOND}{{ call = "hipDeviceSynchronize" }}], '
        f'[{AFTER_ONE_SECOND}{MALLOC}, {{ call = "hipFree", of = "b" }}], '
        f"[{AFTER_ONE_SECOND}{LAUNCH}], "
        f'[{{ sleep = "2s" }}, {make_malloc("1MiB")}, {{ call = "hipMemGetInfo" }}]] }}'
    ),
    "a wait for the device beside busy streams": LOOP
    + format_pod(steps=f"{{ parallel = [[{RUN_LOOP}], [{LAUNCH}], [{LAUNCH}]] }}"),
    "throttled long kernels": ONE_PERCENT + make_process('{ launch = "slow", count = 9 }'),
    "throttled short kernels": ONE_PERCENT + make_process(LAUNCH),
    "throttled by a sibling's kernel": ONE_PERCENT
    + make_process('{ launch = "slow" }', "first")
    + make_process(LAUNCH, extra='start = "1.5s"'),
    "a neighbour's long kernel": format_pod(steps=AFTER_ONE_SECOND + LAUNCH, extra=TIME_LIMIT)
    + format_pod("q", steps='{ launch = "endless" }', extra=TIME_LIMIT),
    "a deep throttled queue beside a busy sibling": format_pod(extra=TIME_LIMIT)
    + make_process(
        '{ parallel = [[{ launch = "k", count = 5000, depth = 5000 }], '
        f'[{AFTER_ONE_SECOND}{{ call = "hipMemGetInfo" }}]] }}',
        "first",
    )
    + make_process(LAUNCH),
    "a sleep after a child has exited": format_pod(
        steps=f'{{ fork = [{MALLOC}] }}, {{ sleep = "1h" }}'
    ),
    "a sleep after exec": format_pod(steps='{ exec = [{ sleep = "1h" }] }'),
    "a sleep": format_pod(steps=f'{MALLOC}, {{ sleep = "1h" }}'),
    "a kernel that an event hangs": format_pod(steps=LAUNCH) + make_event('hang = "p"'),
    "a pause": LOOP + format_pod(steps=RUN_LOOP) + make_event('pause = "p"\nfor = "1h"'),
    "a delay": LOOP + format_pod(steps=RUN_LOOP) + make_event('delay = "p"\nby = "10s"'),
}


@pytest.mark.parametrize("name", WAITS)
def test_wait_is_not_a_hang(quotarig, name):
    assert run_until(quotarig, WAITS[name]) == {}


@pytest.mark.parametrize("name", WAITS)
def test_wait_is_not_a_hang_on_amd_hip(quotarig, name, amd_hip):
    assert run_until(quotarig, WAITS[name], "--hip", amd_hip) == {}


# Spans --------------------------------------------------------------------------------------------

# The pod runs from 2 s to 6 s, and its process `short` from 3 s to 4 s.
STAGGERED = format_pod(steps='{ sleep = "4s" }', extra='start = "2s"') + make_process(
    '{ sleep = "1s" }', "short", 'start = "1s"'
)


@pytest.mark.parametrize(
    ("subject", "metric", "span", "message"),
    [
        ("p", "share", 'from = "10s"\nto = "20s"', "after the end of the pod"),
        ("p", "kernels", 'from = "7s"', "after the end of the pod"),
        ("p", "gpu_time_s", 'to = "2s"', "before the start of the pod"),
        (
            "p",
            "memory_peak",
            'from = "0s"\nto = "2s"\nwindow = "1s"',
            "before the start of the pod",
        ),
        ("p", "memory_used", 'at = "7s"', "after the end of the pod"),
        ("p", "cus", 'at = "1s"', "before the start of the pod"),
        ("p/short", "requests", 'from = "5s"\nto = "6s"', "after the end of the process"),
        ("p/short", "memory_used", 'at = "2.5s"', "before the start of the process"),
        ("p", "share", 'from = "5s"\nto = "20s"', None),
        ("p/short", "kernels", 'from = "0s"\nto = "3.5s"', None),
        ("p/short", "memory_used", 'at = "3.5s"', None),
    ],
)
def test_span_must_overlap_the_lifetime_of_its_subject(quotarig, subject, metric, span, message):
    bound = 'max = "1MiB"' if metric.startswith("memory") else "max = 10"
    failures = get_failures(
        quotarig.run_scenario(STAGGERED + format_expect(metric, f"{span}\n{bound}", subject))
    )
    assert [message in text for text in failures.values()] == ([True] if message else [])


@pytest.mark.parametrize(
    ("metric", "span", "is_outside"),
    [
        ("share", 'from = "1s"\nto = "2s"', True),
        ("kernels", 'to = "5s"', True),
        ("share", 'from = "1s"\nto = "5.5s"', False),
        ("cus", 'at = "1s"', False),
    ],
)
def test_activity_of_a_pod_begins_with_its_first_process(quotarig, metric, span, is_outside):
    scenario = format_pod() + make_process('{ sleep = "1s" }', extra='start = "5s"')
    failures = get_failures(
        quotarig.run_scenario(scenario + format_expect(metric, f"{span}\nmax = 100"))
    )
    assert ["pod's processes at 5s" in text for text in failures.values()] == [True] * is_outside


@pytest.mark.parametrize("metric", ["memory_used", "cus"])
def test_leak_can_be_checked_after_a_lifetime(quotarig, metric):
    assert (
        get_failures(
            quotarig.run_scenario(STAGGERED + format_expect(metric, 'at = "7s"\nequals = 0'))
        )
        == {}
    )


# Selection ----------------------------------------------------------------------------------------


@pytest.mark.parametrize("command", ["run", "explore", "bench", "replay"])
@pytest.mark.parametrize(("flag", "value"), [("--only", "s"), ("--tag", "quick")])
def test_each_only_and_tag_must_match(quotarig, command, flag, value):
    path = quotarig.write_file(
        'tags = ["quick"]\n' + format_pod(steps='{ sleep = "1s" }', extra=TIME_LIMIT)
    )
    if command == "replay":
        assert quotarig.run(path, "--record=record.json").returncode == 0
        path = "record.json"
    result = quotarig.invoke(command, path, flag, value, flag, "mistyped")
    assert result.returncode == 2
    assert f"{flag} mistyped: none of the scenarios has this" in result.stderr


def test_empty_shard_of_a_matching_selection_passes(quotarig):
    path = quotarig.write_file(format_pod(steps='{ sleep = "1s" }'))
    results = [quotarig.run(path, "--only=s", f"--shard={index}/2") for index in (1, 2)]
    assert sorted((result.returncode, len(result.scenarios)) for result in results) == [
        (0, 0),
        (0, 1),
    ]
