"""`quotarig import`, on traces that the tests generate."""

import gzip
import json

import pytest

tomllib = pytest.importorskip("tomllib")  # from Python 3.11

# Nanoseconds since 1970, which a double cannot represent exactly.
EPOCH_NS = 1_767_225_600_123_456_789


def format_microseconds(nanoseconds):
    return f"{nanoseconds // 1000}.{nanoseconds % 1000:03}"


def format_kernel_event(name, start, duration, **arguments):
    arguments = json.dumps({"device": 4, "stream": 7, **arguments})
    return (
        f'{{"ph": "X", "cat": "kernel", "name": {json.dumps(name)}, "pid": 4, "tid": 7,\n'
        f' "ts": {format_microseconds(EPOCH_NS + start)},'
        f' "dur": {format_microseconds(duration)}, "args": {arguments}}}'
    )


def format_call_event(name, correlation):
    event = {"ph": "X", "cat": "cuda_runtime", "name": name, "ts": 1, "dur": 9}
    return json.dumps({**event, "args": {"correlation": correlation}})


def make_torch_trace(*events):
    events = ",\n".join(events)
    return f'{{"host": "secret", "traceEvents": [\n{events}\n], "traceName": "/secret"}}'.encode()


TORCH_TRACE = make_torch_trace(
    format_kernel_event("b", 5_001, 20_000, grid=[1024, 2, 1], block=[256, 1, 1], correlation=2),
    format_kernel_event(
        "void ns::a<int>(int*)", 0, 5_001, grid=[4, 3, 2], block=[64, 1, 1], correlation=1
    ),
    format_call_event("hipExtModuleLaunchKernel", 2),
    '{"ph": "X", "cat": "gpu_memcpy", "name": "secret", "ts": 1, "dur": 0, "args": {"GB/s": inf}}',
    '{"ph": "f", "cat": "kernel", "name": "flow", "ts": 1}',
    format_kernel_event("b", 10_000, 3_000, stream=9),
    format_kernel_event("b", 45_001, 1_000),
    format_kernel_event("c", 1_046_001, 2_000, correlation=3),
    format_kernel_event("c", 1_048_001, 0, correlation=3),
    format_call_event("hipGraphLaunch", 3),
)
TORCH_LINES = """0 5.001us 24
1 20us 8
pause 10us
stream 1
1 3us
pause 35.001us
stream 0
1 1us
sync
pause 1000us
graph
2 2us
2 0.001us
end
"""

HEADER = ["Agent_Id", "Queue_Id", "Kernel_Name", "Start_Timestamp", "End_Timestamp"]
HEADER += ["Workgroup_Size_X", "Workgroup_Size_Y", "Grid_Size_X", "Grid_Size_Y"]
UPTIME_NS = 9_819_330_200_067_563
ROWS = [
    [1, 1, 'add(float*, "x"; int)', UPTIME_NS, UPTIME_NS + 48_744, 64, 1, 1_048_576, 16],
    [1, 2, "µ", UPTIME_NS + 11_114, UPTIME_NS + 21_115, 256, 2, 1025, 32],
]
CSV_LINES = "0 48.744us 262144\npause 11.114us\nstream 1\n1 10.001us 80\n"


def make_csv(rows=ROWS, header=HEADER, separator=",", line_ending="\n", format_number=str):
    def format_field(value):
        text = value if isinstance(value, str) else format_number(value)
        return '"' + text.replace('"', '""') + '"' if separator in text or '"' in text else text

    return "".join(separator.join(map(format_field, row)) + line_ending for row in [header, *rows])


def run_import(quotarig, trace, *arguments, output="t.toml"):
    quotarig.write_file(trace if isinstance(trace, bytes) else trace.encode(), "trace")
    return quotarig.invoke("import", "trace", "-o", output, *arguments)


def import_scenario(quotarig, trace, *arguments):
    result = run_import(quotarig, trace, *arguments)
    assert result.returncode == 0, result.stderr
    return tomllib.loads((quotarig.directory / "t.toml").read_text(encoding="utf-8"))


def get_launch_lines(scenario, sequence="t"):
    return scenario["sequence"][sequence]["steps"][0]["launches"]


def get_metrics(result, pod="t"):
    assert result.returncode == 0, result.stdout + result.stderr
    return result.scenario["pods"][pod]["metrics"]


def test_pytorch_import_keeps_times_grids_streams_gaps_and_graphs(quotarig):
    scenario = import_scenario(quotarig, TORCH_TRACE)
    assert get_launch_lines(scenario) == TORCH_LINES
    assert scenario["kernel"] == {
        "t-0-a": {"time": "5.001us", "bound": "compute", "match": "void ns::a<int>(int*)"},
        "t-1-b": {"time": "8us", "bound": "compute", "match": "b"},
        "t-2-c": {"time": "1us", "bound": "compute", "match": "c"},
    }
    assert "secret" not in (quotarig.directory / "t.toml").read_text()
    metrics = get_metrics(quotarig.run("t.toml"))
    assert (metrics["kernels"], metrics["gpu_time_s"]) == (6, pytest.approx(31_002e-9))


def test_grids_already_in_workgroups_are_not_divided(quotarig):
    shapes = [{"grid": [size, 1, 1], "block": [256, 1, 1], "correlation": 2} for size in (512, 449)]
    kernels = [format_kernel_event("a", 1000 * i, 1000, **shape) for i, shape in enumerate(shapes)]
    trace = make_torch_trace(*kernels, format_call_event("hipExtModuleLaunchKernel", 2))
    assert get_launch_lines(import_scenario(quotarig, trace)) == "0 1us 512\n0 1us 449\n"


@pytest.mark.parametrize(
    "trace",
    [
        gzip.compress(TORCH_TRACE),
        gzip.compress(TORCH_TRACE[:1]) + gzip.compress(b"") + gzip.compress(TORCH_TRACE[1:]),
        gzip.compress(TORCH_TRACE.decode().encode("utf-16")),
        b"\xef\xbb\xbf" + TORCH_TRACE.replace(b"\n", b"\r\n"),
        TORCH_TRACE[TORCH_TRACE.index(b"[") : TORCH_TRACE.rindex(b"]") + 1],
        TORCH_TRACE.replace(b'"dur": 20.000', b'"dur": "2e1"'),
        # These put tokens across the boundaries of the reader's blocks.
        *(
            TORCH_TRACE.replace(b"secret", b"\\\\" * 32_700 + b"x" * padding, 1)
            for padding in (30, 40, 61, 75)
        ),
    ],
    ids=range(10),
)
def test_json_import_is_independent_of_encoding(quotarig, trace):
    assert get_launch_lines(import_scenario(quotarig, trace)) == TORCH_LINES


CSV_VARIANTS = {
    "plain": make_csv(),
    "gzip": gzip.compress(make_csv().encode()),
    "excel": "\ufeff" + make_csv(line_ending="\r\n"),
    "unicode text": make_csv(separator="\t", line_ending="\r\n").encode("utf-16"),
    "big endian": make_csv().encode("utf-16-be"),
    "old mac": make_csv(line_ending="\r"),
    "semicolons": "sep=;\n"
    + make_csv(separator=";", format_number=lambda n: f"{n:,}".replace(",", ".")),
    "commas": make_csv(format_number=lambda n: f"{n:,}"),
    "spaces": make_csv(
        format_number=lambda n: f"{n:,},00".replace(",", "\u202f", f"{n:,}".count(","))
    ),
    "scientific": make_csv(
        format_number=lambda n: f"{str(n)[0]}.{str(n)[1:]}0E+{len(str(n)) - 1:02}"
    ),
    "formulas": make_csv(format_number=lambda n: f'="{n}"'),
    "title and blanks": "Run 1,,\n\n" + make_csv(line_ending=",,\n") + ",,,\n",
    "sorted otherwise": make_csv(ROWS[::-1]),
    "joined": make_csv(ROWS[:1]) + make_csv(ROWS[1:]),
    "named agents": make_csv([["Agent 2", *row[1:]] for row in ROWS]),
    "named GPUs": make_csv([["GPU 0", *row[1:]] for row in ROWS]),
    "a blank column": make_csv([["", *row] for row in ROWS], ["PID", *HEADER]),
    "no last end": make_csv().rstrip(),
    "counters": make_csv(
        [[*row, name] for row in ROWS for name in "AB"], [*HEADER, "Counter_Name"]
    ),
}


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_import_is_independent_of_dialect(quotarig, variant):
    scenario = import_scenario(quotarig, CSV_VARIANTS[variant])
    assert get_launch_lines(scenario) == CSV_LINES
    assert [table["match"] for table in scenario["kernel"].values()] == [row[2] for row in ROWS]


ROCPROF_V1_HEADER = [
    "KernelName",
    "gpu-id",
    "queue-id",
    "grd",
    "wgr",
    "BeginNs",
    "EndNs",
    "DurationNs",
]
ROCPROF_V2_HEADER = [
    "Kernel_Name",
    "GPU_ID",
    "Queue_ID",
    "Grid_Size",
    "Workgroup_Size",
    *HEADER[3:5],
    "X",
]


@pytest.mark.parametrize("header", [ROCPROF_V1_HEADER, ROCPROF_V2_HEADER])
def test_older_rocprof_headers_are_accepted(quotarig, header):
    trace = make_csv([["a", 2, 0, 1024, 256, UPTIME_NS, UPTIME_NS + 7840, 7840]], header)
    assert get_launch_lines(import_scenario(quotarig, trace)) == "0 7.84us 4\n"


def format_rounded(number):
    return str(number // 10 * 10 if number > 10**15 else number)


def make_csv_with_pids(*pids):
    return make_csv([[pid, *row] for pid, row in zip(pids, ROWS, strict=True)], ["PID", *HEADER])


INVALID_TRACES = {
    "trace: it is empty": b"",
    "trace: it is neither": "a,b\n1,2\n",
    "trace: this is a zip": b"PK\3\4",
    "trace: the trace has no kernel; there is no row": make_csv([]),
    "trace: the trace has no kernel; record": make_torch_trace(format_call_event("hipMalloc", 1)),
    'trace: this JSON has no "traceEvents"': "{}",
    "trace:3: unexpected end of JSON": TORCH_TRACE[:150],
    "trace:4: not valid JSON: expected a comma": TORCH_TRACE.replace(b"}},\n", b"}}\n", 1),
    "not valid JSON: expected the end": TORCH_TRACE * 2,
    'trace:3: this kernel\'s "dur" must': TORCH_TRACE.replace(b"20.000", b"-2"),
    'trace:3: this kernel has no "ts"': TORCH_TRACE.replace(b'"ts"', b'"t"', 1),
    "too many levels": '{"a":' * 1000,
    "the gzip file is truncated": gzip.compress(TORCH_TRACE)[:-3],
    "the gzip file is damaged": gzip.compress(TORCH_TRACE)[:-8] + bytes(8),
    "inside a UTF-16 character": make_csv().encode("utf-16")[:-1],
    "trace:1: the header lacks": make_csv([], HEADER[:3]),
    "trace:1: duplicate column for": make_csv([], [*HEADER, "BeginNs"]),
    "trace:2: the file ends inside quotes": make_csv()[: make_csv().index("float")],
    "trace:3: this row has 6 fields": make_csv()[:-12],
    "trace:3: the file ends in Grid_Size_Y": make_csv()[:-2],
    "trace:2: this row has 10 fields": make_csv().replace('"', ""),
    'trace:2: Start_Timestamp "9.82E+15" has lost': make_csv().replace(str(UPTIME_NS), "9.82E+15"),
    'trace:2: Workgroup_Size_X "64.000" has an ambiguous': make_csv().replace(",64,", ",64.000,"),
    'trace:2: Workgroup_Size_X "6.4" is not': make_csv().replace(",64,", ",6.4,"),
    'trace:3: PID "#REF!" is not a non-negative integer': make_csv_with_pids(7, "#REF!"),
    'trace:3: PID "" is not': make_csv_with_pids(7, ""),
    "trace:3: PID is blank in the rows above": make_csv_with_pids("", 7),
    'trace:3: Queue_Id "two" is not': make_csv().replace("1,2,µ", "1,two,µ"),
    'trace:3: Agent_Id "Agent one" is not': make_csv().replace("1,2,µ", "Agent one,2,µ"),
    "trace: every timestamp is zero after": make_csv(format_number=format_rounded),
    "trace:2: DurationNs is not": make_csv(
        [["a", 2, 0, 1, 1, UPTIME_NS, UPTIME_NS + 4, 4]],
        ROCPROF_V1_HEADER,
        format_number=format_rounded,
    ),
    "trace:3: this row has no kernel name": make_csv().replace("µ", "Total"),
    "trace:2: the kernel's end timestamp 5 is before": make_csv().replace(
        str(UPTIME_NS + 48_744), "5"
    ),
    "more than a year apart": make_csv(
        [["a", 2, 0, 1, 1, timestamp, timestamp, 0] for timestamp in (0, EPOCH_NS)],
        ROCPROF_V1_HEADER,
    ),
}


@pytest.mark.parametrize("message", INVALID_TRACES)
def test_invalid_trace_is_rejected_with_cause(quotarig, message):
    result = run_import(quotarig, INVALID_TRACES[message])
    assert result.returncode == 2
    assert message in result.stderr
    assert not (quotarig.directory / "t.toml").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent", "-o", "t.toml"], "absent: cannot read it: No such file"),
        ([".", "-o", "t.toml"], ".: cannot read it: Is a directory"),
        (["trace", "-o", "./trace"], "must not replace the input trace"),
        (["trace", "-o", "absent/t.toml"], "absent/t.toml: cannot write there"),
        (["trace", "-o", "t.toml", "--bound", "2"], "--bound must be"),
    ],
)
def test_invalid_arguments_are_rejected(quotarig, arguments, message):
    quotarig.write_file(TORCH_TRACE, "trace")
    result = quotarig.invoke("import", *arguments)
    assert result.returncode == 2
    assert message in result.stderr


def test_kernel_names_are_escaped(quotarig):
    names = ["a\"\\'''\n[[pod]]", "${x}/\0\x1b\x7f\x85", "😀é", "", "x" * 5000, "RAW"]
    trace = make_torch_trace(*(format_kernel_event(name, i, 1) for i, name in enumerate(names)))
    scenario = import_scenario(quotarig, trace.replace(b"RAW", b"\xff\t"))
    patterns = ["a\"\\'''?[[pod]]", "$?x}/????", "😀é", "", "x" * 5000, "??"]
    assert [table["match"] for table in scenario["kernel"].values()] == patterns
    assert get_metrics(quotarig.run("t.toml"))["kernels"] == len(names)


def test_each_traced_gpu_gets_own_sequence(quotarig):
    kernels = [
        format_kernel_event("a", 0, 10**9, device=10),
        format_kernel_event("b", 500, 2 * 10**9, device=9),
    ]
    scenario = import_scenario(quotarig, make_torch_trace(*kernels))
    assert get_launch_lines(scenario, "t-gpu0") == "0 2000000us\n"
    metrics = get_metrics(quotarig.run("t.toml"))
    assert (metrics["gpu_time_s"], metrics["runtime_s"]) == (3, pytest.approx(2, abs=0.1))


def test_imported_traces_can_be_included_and_looped_under_limit(quotarig):
    trace = make_torch_trace(
        format_kernel_event("a", 0, 5_000_000), format_kernel_event("a", 5_000_000, 3_000_000)
    )
    for bound in ("compute", "memory"):
        assert run_import(quotarig, trace, "--bound", bound, output=f"{bound}.toml").returncode == 0
    result = quotarig.run_scenario(
        """
        include = ["compute.toml", "memory.toml"]
        matrix.work = ["compute", "memory"]
        [[pod]]
        name = "p"
        limits = { "amd.com/gpu" = 1, "amd.com/gpumem" = 1024, "amd.com/gpucores" = 25 }
        process = [{ steps = [{ play = "${work}", for = "2s" }] }]
        """
    )
    assert result.returncode == 0, result.stderr
    assert [list(scenario_result["pods"]) for scenario_result in result.scenarios] == [["p"], ["p"]]
    compute, memory = (
        scenario_result["pods"]["p"]["metrics"]["share"] for scenario_result in result.scenarios
    )
    assert compute == pytest.approx(28, abs=2)
    assert memory > 45


MS = 1_000_000


def make_gap_trace(gaps_ms, kernel_count=40, first_duration=5_000, device=4, start=0):
    """Returns back-to-back 250 us kernels, with a gap of `gaps_ms[index]` before kernel `index`."""
    kernels = []
    for index in range(kernel_count):
        start += gaps_ms.get(index, 0) * MS
        duration = 250_000 if index > 0 else first_duration
        kernels.append(format_kernel_event("a", start, duration, device=device))
        start += duration
    return kernels


def list_pauses(scenario, sequence="t"):
    return [
        line
        for line in get_launch_lines(scenario, sequence).splitlines()
        if line.startswith("pause")
    ]


@pytest.mark.parametrize(
    ("gaps_ms", "removed_ms", "kept_ms"),
    [
        ({1: 463}, 463, []),
        ({1: 463, 2: 1, 20: 30}, 463, [1, 30]),
        ({1: 463, 10: 30}, 463, [30]),
        ({1: 463, 12: 100, 24: 100, 36: 2000}, 463, [100, 100, 2000]),
        ({5: 20}, 20, []),
        ({8: 40, 16: 90, 24: 60, 32: 200}, 0, [40, 90, 60, 200]),
        ({1: 300, 3: 200}, 500, []),
        ({1: 5}, 0, [5]),
        ({20: 463}, 0, [463]),
        ({39: 463}, 0, [463]),
        ({1: 50, 15: 50, 30: 50}, 0, [50, 50, 50]),
        (dict.fromkeys(range(1, 40), 100), 0, [100] * 39),
    ],
)
def test_only_startup_gap_is_removed(quotarig, gaps_ms, removed_ms, kept_ms):
    result = run_import(quotarig, make_torch_trace(*make_gap_trace(gaps_ms)))
    text = (quotarig.directory / "t.toml").read_text()
    assert list_pauses(tomllib.loads(text)) == [f"pause {gap * 1000}us" for gap in kept_ms]
    for report in (result.stdout, text):
        assert (f"start-up gap of {removed_ms} ms" in report) == (removed_ms > 0)


@pytest.mark.parametrize(
    ("gaps_ms", "shape", "removed_ms", "kept_ms", "reported_ms"),
    [
        ({40: 463}, (541, 5_000), 463, [], None),
        ({20: 30, 40: 463, 60: 30}, (541, 5_000), 463, [30, 30], None),
        ({2: 463}, (7, 5_000), 463, [], None),
        ({1: 463}, (500, 130 * MS), 463, [], None),
        ({1: 463, 502: 500}, (1000, 5_000), 463, [500], None),
        ({1: 463, 300: 500, 600: 501}, (900, 5_000), 463, [500, 501], 500),
        ({1: 500, 300: 500, 600: 501}, (900, 5_000), 0, [500, 500, 501], 500),
        ({40: 500, 80: 500}, (900, 5_000), 0, [500, 500], 500),
        ({100: 300, 400: 800}, (600, 5_000), 0, [300, 800], 300),
        ({20: 463}, (40, 5_000), 0, [463], 463),
    ],
)
def test_long_gap_is_removed_or_reported(
    quotarig, gaps_ms, shape, removed_ms, kept_ms, reported_ms
):
    result = run_import(quotarig, make_torch_trace(*make_gap_trace(gaps_ms, *shape)))
    scenario = tomllib.loads((quotarig.directory / "t.toml").read_text())
    assert list_pauses(scenario) == [f"pause {gap * 1000}us" for gap in kept_ms]
    assert (f"start-up gap of {removed_ms} ms" in result.stdout) == (removed_ms > 0)
    notes = [line.split()[5] for line in result.stdout.splitlines() if "kept a gap" in line]
    assert notes == ([str(reported_ms)] if reported_ms else [])


def test_gap_after_a_long_kernel_is_kept(quotarig):
    trace = make_torch_trace(*make_gap_trace({1: 100}, first_duration=100 * MS))
    assert list_pauses(import_scenario(quotarig, trace)) == ["pause 100000us"]


def test_flag_keeps_the_startup_gap(quotarig):
    trace = make_torch_trace(*make_gap_trace({1: 463}))
    assert list_pauses(import_scenario(quotarig, trace, "--keep-startup-gap")) == ["pause 463000us"]


def test_startup_gap_is_removed_on_every_gpu(quotarig):
    kernels = make_gap_trace({1: 400}, device=0) + make_gap_trace({1: 450}, device=1)
    scenario = import_scenario(
        quotarig, make_torch_trace(*kernels, *make_gap_trace({}, device=2, start=420 * MS))
    )
    assert [list_pauses(scenario, f"t-gpu{index}") for index in range(3)] == [[], [], []]


def test_looped_trace_has_the_latency_of_its_step(quotarig):
    import_scenario(quotarig, make_torch_trace(*make_gap_trace({1: 463})))
    result = quotarig.run_scenario(
        """
        include = ["t.toml"]
        [[pod]]
        name = "p"
        limits = { "amd.com/gpu" = 1 }
        process = [{ steps = [{ play = "t", every = "50ms", for = "2s" }] }]
        """
    )
    assert get_metrics(result, "p")["latency_p50_s"] == pytest.approx(0.01, rel=0.1)
