"""Plain HIP programs: on the fake and on AMD's HIP, on each ROCm release, and on a faulty GPU."""

import json
import struct
import zlib

import pytest
from conftest import BUILD_DIR, PYTHON, SOURCE_DIR

HIP_TEST_DIR = BUILD_DIR / "tests/conformance/hip"
PROBE_SCRIPT = SOURCE_DIR / "tests/conformance/hip/programs/probe.py"

INVALID_VALUE, OUT_OF_MEMORY, INVALID_CONFIGURATION = 1, 2, 9
INVALID_DEVICE, INVALID_IMAGE, ECC, LAUNCH_FAILURE, NOT_SUPPORTED = 101, 200, 214, 719, 801
MULTIPROCESSOR_COUNT = 63


@pytest.fixture(params=["ours", "amd"])
def hip_flags(request):
    return ["--hip", request.getfixturevalue("amd_hip")] if request.param == "amd" else []


def make_probe_command(statements, soname=6):
    return [
        PYTHON,
        "-IS",
        str(PROBE_SCRIPT),
        f"libamdhip64.so.{soname}",
        str(HIP_TEST_DIR / "any.co"),
        statements,
    ]


def run_probe(quotarig, statements, *flags, soname=6, node_keys="", env=None):
    """Runs `statements` in probe.py. Returns their list `seen` and the scenario's result."""
    config = quotarig.write_file(f"[[node]]\ngpus = 2\n{node_keys}\n")
    variables = [f"{name}={value}" for name, value in (env or {}).items()]
    arguments = ["--config", config, "--gpus", 2, "--interposer", "none", *flags]
    result = quotarig.exec(
        *arguments, "--", "env", *variables, *make_probe_command(statements, soname)
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout), result.scenario


def get_metrics(result):
    (pod_result,) = result["pods"].values()
    return pod_result["metrics"]


@pytest.mark.parametrize("name", ["hip_kernels", "hip_kernels_compressed"])
def test_compiled_kernels_are_timed_by_name(quotarig, hip_flags, name):
    if not (HIP_TEST_DIR / name).exists():
        pytest.skip("no clang here can compile for gfx942")
    config = quotarig.write_file(
        '[kernel.scale]\nmatch = "*scale*"\ntime = "2ms"\n'
        '[kernel.reverse]\nmatch = "*reverse*"\ntime = "7ms"\n'
    )
    result = quotarig.exec("--config", config, *hip_flags, "--", HIP_TEST_DIR / name)
    assert result.stdout.splitlines() == [
        "factors 5 4",
        "reverse takes 256 threads and 1024 bytes",
        "more is hipErrorLaunchFailure",
        "10 ms",
        "21 ms",
    ]
    assert (result.returncode, result.scenario["unsupported"]) == (0, [])
    assert get_metrics(result.scenario)["kernels"] == 8
    assert get_metrics(result.scenario)["gpu_time_s"] == pytest.approx(0.031)


def test_every_compressed_bundle_version_loads_and_corrupt_bundle_is_rejected(quotarig):
    code = (HIP_TEST_DIR / "any.co").read_bytes()
    compressed = zlib.compress(code)

    def make_bundle(version, layout, *sizes, method=0):
        return struct.pack(f"<4sHH{layout}8x", b"CCOB", version, method, *sizes) + compressed

    valid = [
        make_bundle(1, "I", len(code)),
        make_bundle(2, "II", 24 + len(compressed), len(code)),
        make_bundle(3, "QQ", 32 + len(compressed), len(code)),
    ]
    invalid = [
        valid[1][:10],
        valid[1][:-10],
        make_bundle(1, "I", 2**32 - 1),
        make_bundle(1, "I", len(code), method=1),
        make_bundle(2, "II", 3, len(code)),
        make_bundle(3, "QQ", 32 + len(compressed), 2**64 - 1),
        make_bundle(4, "QQ", 32 + len(compressed), len(code)),
    ]
    names = [
        quotarig.write_file(image, f"{i}.co").encode() for i, image in enumerate(valid + invalid)
    ]
    values, _ = run_probe(
        quotarig, f"seen += [hip.hipModuleLoad(byref(c_void_p()), n) for n in {names}]"
    )
    assert values == [0] * len(valid) + [INVALID_IMAGE] * len(invalid)


@pytest.mark.parametrize(
    ("node_keys", "multiprocessors"),
    [
        ('model = "mi300x"', 304),
        ('model = "mi300x"\npartition = "CPX"', 38),
        ('model = "mi300a"', 228),
        ('model = "mi250x"', 110),
        ('model = "rx7900xtx"', 48),
        ('model = "rx6900xt"', 40),
        ('model = "radeon-pro-vii"', 60),
    ],
)
def test_fake_and_amd_hip_report_equal_device_attributes(
    quotarig, amd_hip, node_keys, multiprocessors
):
    # Skips two AMD-specific attributes whose values are addresses.
    attribute_ids = "[*range(92), 10000, 10002, *range(10007, 10018)]"
    statements = f"seen += [{{n: attribute(n, 1) for n in {attribute_ids}}}, bus_ids()]"
    fake_values, _ = run_probe(quotarig, statements, node_keys=node_keys)
    assert fake_values == run_probe(quotarig, statements, "--hip", amd_hip, node_keys=node_keys)[0]
    assert fake_values[0][str(MULTIPROCESSOR_COUNT)] == [0, multiprocessors]


def test_cooperative_cu_count_follows_mask(quotarig, hip_flags):
    statements = "seen += [attribute(n, gpu)[1] for gpu in (0, 1) for n in (63, 10015)]"
    env = {"HSA_COOP_CU_COUNT": "1", "HSA_CU_MASK": "0:0-75"}
    values, _ = run_probe(quotarig, statements, *hip_flags, node_keys='model = "mi250x"', env=env)
    assert values == [0, 110, 96, 110]


RELEASE_STATEMENTS = """
seen.append(out(hip.hipRuntimeGetVersion) // 100_000)
for read in (hip.hipGetLastError, hip.hipExtGetLastError):
    hip.hipSetDevice(9), hip.hipSetDevice(0)
    seen.append(read())
seen += [hip.hipFreeAsync(None, None), launch(block=2048)]
kind = (c_int * 8)()
hip.hipPointerGetAttributes(kind, out(hip.hipMalloc, c_size_t(1), kind=c_void_p))
seen.append(kind[0])
"""
BEFORE_7 = [0, 0, INVALID_VALUE, INVALID_VALUE]
FROM_7 = [INVALID_DEVICE, 0, 0, INVALID_CONFIGURATION]


@pytest.mark.parametrize(
    ("soname", "rocm", "expected"),
    [
        (5, None, [502, *BEFORE_7, 1]),
        (6, None, [603, *BEFORE_7, 2]),
        (7, None, [700, *FROM_7, 2]),
        (5, "7.13", [713, *FROM_7, 1]),
        (7, "6.2", [602, *BEFORE_7, 2]),
    ],
)
def test_behavior_follows_rocm_version_and_layout_follows_soname(quotarig, soname, rocm, expected):
    node_keys = f'rocm = "{rocm}"' if rocm else ""
    assert (
        run_probe(quotarig, RELEASE_STATEMENTS, soname=soname, node_keys=node_keys)[0] == expected
    )


RDNA = 'model = "rx7900xtx"'


# `cus` is None where the mask omits a whole XCD, since the GPU model decides that count.
@pytest.mark.parametrize(
    ("mask", "node_keys", "multiprocessors", "cus", "warning"),
    [
        ("0xFF", "", 8, 8, None),
        ("ff", "", 8, 8, None),
        ("255", "", 5, None, None),
        ("0x0", "", 304, 304, "malformed or zero"),
        ("zz", "", 304, 304, "malformed or zero"),
        ("0-75", "", 304, 304, "malformed or zero"),
        ("0:0-75", "", 304, 304, "malformed or zero"),
        ("f" * 76, "", 304, 304, "selects every CU"),
        ("0xFG", "", 4, None, "characters that ROCm ignores"),
        ("f" * 19 + "0" * 57, "", 76, 76, None),
        ("0xFF", RDNA, 4, 16, None),
        ("0x1", RDNA, 0, 2, None),
        ("0x3f00000000", 'partition = "CPX"', 4, 4, "characters that ROCm ignores"),
    ],
)
def test_global_cu_mask_is_parsed_and_applied(
    quotarig, mask, node_keys, multiprocessors, cus, warning
):
    statements = (
        f"seen += [attribute({MULTIPROCESSOR_COUNT})[1], launch(), hip.hipDeviceSynchronize()]"
    )
    values, result = run_probe(
        quotarig, statements, node_keys=node_keys, env={"ROC_GLOBAL_CU_MASK": mask}
    )
    assert values == [multiprocessors, 0, 0]
    assert cus in (None, get_metrics(result)["cus_used"])
    mask_warnings = [text for text in result["warnings"] if "ROC_GLOBAL_CU_MASK" in text]
    assert [warning in text for text in mask_warnings] == ([True] if warning else [])


@pytest.mark.parametrize(
    ("soname", "rocm", "status"),
    [(6, None, OUT_OF_MEMORY), (7, None, 0), (6, "7.0", 0), (7, "6.3", OUT_OF_MEMORY)],
)
def test_clipped_global_mask_fails_queue_creation_before_rocm_7(quotarig, soname, rocm, status):
    statements = (
        f"seen += [attribute({MULTIPROCESSOR_COUNT})[1], launch(), hip.hipDeviceSynchronize()]"
    )
    env = {"HSA_CU_MASK": "0:0-7", "ROC_GLOBAL_CU_MASK": "0xFFFF"}
    node_keys = f'rocm = "{rocm}"' if rocm else ""
    values, result = run_probe(quotarig, statements, soname=soname, node_keys=node_keys, env=env)
    assert values == [16, status, 0]
    assert get_metrics(result)["cus_used"] == (None if status else 8)
    assert any("gets no queue" in text for text in result["warnings"]) == (status != 0)


@pytest.mark.parametrize(("stream_mask", "cus", "is_dropped"), [(0x3C, 2, False), (0xF0, 4, True)])
def test_stream_mask_is_intersected_with_global_mask(quotarig, stream_mask, cus, is_dropped):
    statements = f"launch(masked_stream({stream_mask})), hip.hipDeviceSynchronize()"
    _, result = run_probe(
        quotarig, statements, node_keys='model = "mi250x"', env={"ROC_GLOBAL_CU_MASK": "0x0F"}
    )
    assert get_metrics(result)["cus_used"] == cus
    assert any("uses the global mask" in text for text in result["warnings"]) == is_dropped


def test_stream_with_empty_mask_does_not_hang(quotarig):
    values, result = run_probe(
        quotarig, "seen += [launch(masked_stream(0)), hip.hipDeviceSynchronize()]"
    )
    assert values == [0, 0]
    assert any("mask" in text for text in result["warnings"])


def test_visibility_variables_select_devices(quotarig):
    all_bus_ids, _ = run_probe(quotarig, "seen += bus_ids()")
    for env, visible in [
        ({"HIP_VISIBLE_DEVICES": "1,1,0"}, [1, 0]),
        ({"HIP_VISIBLE_DEVICES": "0, 1"}, [0]),
        ({"HIP_VISIBLE_DEVICES": "01"}, []),
        ({"HIP_VISIBLE_DEVICES": "-1"}, []),
        ({"CUDA_VISIBLE_DEVICES": "1"}, [0, 1]),  # the container has HIP_VISIBLE_DEVICES
        ({"HIP_VISIBLE_DEVICES": "", "CUDA_VISIBLE_DEVICES": "0"}, []),
        ({"ROCR_VISIBLE_DEVICES": "1", "HIP_VISIBLE_DEVICES": "1"}, []),
    ]:
        assert run_probe(quotarig, "seen += bus_ids()", env=env)[0] == [
            all_bus_ids[i] for i in visible
        ], env

    physical, _ = run_probe(quotarig, "seen += bus_ids()", env={"ROCR_VISIBLE_DEVICES": "0,1"})
    env = {"ROCR_VISIBLE_DEVICES": "1", "HSA_CU_MASK": "0:0-7"}
    values, result = run_probe(
        quotarig, "seen += bus_ids(); launch(), hip.hipDeviceSynchronize()", env=env
    )
    assert (values, get_metrics(result)["cus_used"]) == (physical[1:], 8)


@pytest.mark.parametrize(("queues", "second_waits"), [("0", True), ("abc", True), ("2", False)])
def test_streams_share_hardware_queues(quotarig, queues, second_waits):
    statements = """
first, second = (out(hip.hipStreamCreateWithFlags, 1, kind=c_void_p) for _ in range(2))
launch(first)
event = out(hip.hipEventCreate, kind=c_void_p)
hip.hipEventRecord(event, second), hip.hipEventSynchronize(event)
seen.append(hip.hipStreamQuery(first) == 0)
"""
    node_keys = '[kernel.gemm]\ntime = "5ms"'
    assert run_probe(quotarig, statements, node_keys=node_keys, env={"GPU_MAX_HW_QUEUES": queues})[
        0
    ] == [second_waits]


def run_probe_with_event(quotarig, event, statements, expected, soname=6):
    """Runs `statements` with `event` at 1 s, and asserts that `seen` equals `expected`."""
    command = make_probe_command(f"{statements}\nassert seen == {expected}, seen", soname)
    result = quotarig.run_scenario(
        '[[node]]\ngpus = 2\n[kernel.gemm]\ntime = "1h"\n'
        '[[pod]]\nname = "p"\nlimits = { "amd.com/gpu" = 2 }\n'
        f"[[pod.process]]\ncommand = {json.dumps(command)}\n"
        f'[[event]]\nat = "1s"\n{event}\n'
    )
    assert result.returncode == 0, result.stdout
    return result.scenario


@pytest.mark.parametrize(
    ("call", "arguments"),
    [
        ("hipMalloc", "byref(c_void_p()), c_size_t(1)"),
        ("hipStreamSynchronize_spt", "None"),
        ("hipRuntimeGetVersion", "byref(c_int())"),
        ("hipDeviceGraphMemTrim", "0"),
    ],
)
def test_injected_failure_sets_last_error(quotarig, call, arguments):
    event = f'fail = "p"\ncall = "{call}"\nnth = 2\nstatus = "hipErrorOutOfMemory"'
    statements = f"""
sleep(2)
for _ in range(3):
    seen += [hip.{call}({arguments}), hip.hipGetLastError()]"""
    run_probe_with_event(quotarig, event, statements, [0, 0, OUT_OF_MEMORY, OUT_OF_MEMORY, 0, 0])


@pytest.mark.parametrize("soname", [6, 7])
@pytest.mark.parametrize(
    ("fault", "status"), [("lose", LAUNCH_FAILURE), ("reset", LAUNCH_FAILURE), ("ecc", ECC)]
)
def test_gpu_fault_ends_wait_and_is_sticky(quotarig, fault, status, soname):
    statements = """
hip.hipSetDevice(broken := bus_ids().index(min(bus_ids())))
seen += [launch(), hip.hipDeviceSynchronize()]
sleep(5)
seen += [hip.hipGetLastError(), hip.hipGetLastError(), malloc(1), hip.hipStreamQuery(None)]
seen += [hip.hipSetDevice(1 - broken), malloc(1)]"""
    other_gpu_status = status if soname == 7 else 0
    result = run_probe_with_event(
        quotarig,
        f'{fault} = "n0-gpu0"',
        statements,
        [0, *[status] * 5, other_gpu_status, other_gpu_status],
        soname,
    )
    assert result["elapsed_s"] == pytest.approx(6, abs=0.1)


def test_exported_segment_is_removed_when_process_is_killed(quotarig, containment):
    statements = """
hip.hipIpcGetMemHandle((c_int * 16)(), out(hip.hipMalloc, c_size_t(1 << 20), kind=c_void_p))
print(*(line.split()[4] for line in open("/proc/self/maps") if "/SYSV" in line), flush=True)
getattr(ctypes.CDLL(None), "raise")(9)"""
    result = quotarig.exec(containment, "--", *make_probe_command(statements))
    (segment,) = result.stdout.split()
    assert result.returncode == 128 + 9
    with open("/proc/sysvipc/shm") as segments:
        assert segment not in [line.split()[1] for line in segments]


def test_rocm_7_functions_work(quotarig):
    statements = """
library = out(hip.hipLibraryLoadFromFile, kernels.encode(), 0, 0, 0, 0, 0, 0, kind=c_void_p)
kernel = out(hip.hipLibraryGetKernel, library, b"gemm", kind=c_void_p)
values = (c_void_p * 1)(ctypes.addressof(kernel))
seen.append(hip.hipDrvLaunchKernelEx((c_uint32 * 14)(64, 1, 1, 256, 1, 1), kernel, values, None))

block = out(hip.hipMalloc, c_size_t(8), kind=c_void_p)
hip.hipMemset(block, ord("."), c_size_t(8))
hip.hipMemsetD2D8(block, c_size_t(4), ord("x"), c_size_t(1), c_size_t(2))
text = ctypes.create_string_buffer(9)
ends = [(c_void_p * 2)(start, start + 5) for start in (ctypes.addressof(text), block.value)]
sizes = (c_size_t * 2)(5, 3)
hip.hipMemcpyBatchAsync(*ends, sizes, c_size_t(2), None, None, c_size_t(0), None, None)
seen.append(text.value.decode())

found = c_void_p()
hip.hipGetDriverEntryPoint(b"hipMemset", byref(found), c_size_t(2), None)
seen.append(found.value == ctypes.cast(hip.hipMemset_spt, c_void_p).value)
"""
    values, result = run_probe(quotarig, statements, soname=7)
    assert (values, get_metrics(result)["kernels"]) == ([0, "x...x...", True], 1)


def test_unmodelled_function_fails_and_is_reported(quotarig):
    values, result = run_probe(
        quotarig, "seen += [hip.hipGreenCtxCreate(), hip.hipGetLastError()]", soname=7
    )
    assert values == [NOT_SUPPORTED, NOT_SUPPORTED]
    assert ["hipGreenCtxCreate" in text for text in result["unsupported"]] == [True]


@pytest.mark.parametrize("fields", [(0, 1, 0, 0, 1), (1, 0, 1, 0, 0)], ids=["5.2", "5.7"])
def test_soname_5_accepts_both_allocation_property_layouts(quotarig, fields):
    script = f"""
from ctypes import *
hip, handle, back = CDLL("libamdhip64.so.5"), c_void_p(), (c_int * 8)()
print(hip.hipMemCreate(byref(handle), c_size_t(4096), (c_int * 8){fields}, c_ulonglong(0)))
print(hip.hipMemGetAllocationPropertiesFromHandle(back, handle), *back[:5])
"""
    result = quotarig.exec("--", PYTHON, "-c", script)
    assert tuple(map(int, result.stdout.split())) == (0, 0, *fields)
