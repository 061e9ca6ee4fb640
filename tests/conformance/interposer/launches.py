"""Tests the GPU time limiter through HIP and HSA. Pods have 25 %, and a kernel takes 100 us."""

import ctypes as c
import glob
import os
import struct
import threading
import time

from pods import build_command, check, check_with_both_hips, make_minimal_environment, run_in_child
from rocm import OUT_OF_MEMORY, Word, get_build_path, hip, hsa

KERNEL_COUNT = 2000
EXPECTED_SECONDS = 0.8
ARGUMENTS = (c.c_void_p * 1)(c.addressof(NULL := Word()))
PER_THREAD_STREAM = 2


def load_kernel():
    module = hip.query(
        "hipModuleLoad", get_build_path("../../e2e/kernels.co").encode(), output_index=0
    )
    return hip.query("hipModuleGetFunction", module, b"gemm", output_index=0)


def launch_kernels(
    function, stream=0, count=KERNEL_COUNT, name="hipModuleLaunchKernel", extra_arguments=(0,)
):
    for _ in range(count):
        assert (
            getattr(hip, name)(
                function, 4096, 1, 1, 256, 1, 1, 0, stream, ARGUMENTS, *extra_arguments
            )
            == 0
        )


def exhaust_credit():
    function = load_kernel()
    launch_kernels(function, count=600)
    assert hip.hipDeviceSynchronize() == 0
    return function


def assert_duration(seconds, work):
    start = time.monotonic()
    work()
    assert hip.hipDeviceSynchronize() == 0
    elapsed = time.monotonic() - start
    assert abs(elapsed - seconds) < 0.07, f"elapsed {elapsed} s, expected {seconds} s"


def run_one_process():
    function = exhaust_credit()
    assert_duration(EXPECTED_SECONDS, lambda: launch_kernels(function))


@check_with_both_hips(compute="time")
def every_launch_function_is_limited():
    streams = [hip.create_stream() for _ in range(3)]
    events = [hip.query("hipEventCreate") for _ in range(2)]
    function = exhaust_credit()

    def launch_in_threads():
        threads = [
            threading.Thread(target=launch_kernels, args=(function, s, 500)) for s in (0, *streams)
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        # Several queues may end with borrowed runtime, which the next kernels repay.
        assert hip.hipDeviceSynchronize() == 0
        launch_kernels(function)

    for launch_variant in (
        lambda: launch_kernels(function),
        lambda: launch_kernels(function, PER_THREAD_STREAM),
        lambda: launch_kernels(
            function, name="hipExtModuleLaunchKernel", extra_arguments=(0, *events, 0)
        ),
    ):
        assert_duration(EXPECTED_SECONDS, launch_variant)
    assert_duration(2 * EXPECTED_SECONDS, launch_in_threads)

    def launch_cooperative():
        for _ in range(KERNEL_COUNT):
            call = hip.hipModuleLaunchCooperativeKernel
            assert call(function, 304, 1, 1, 256, 1, 1, 0, streams[0], ARGUMENTS) == 0

    assert_duration(EXPECTED_SECONDS, launch_cooperative)


class Dim3(c.Structure):
    _fields_ = [(axis, c.c_uint) for axis in "xyz"]


@check_with_both_hips(compute="time")
def compiled_launches_are_limited():
    with open(get_build_path("../../e2e/kernels.co"), "rb") as file:
        code = file.read()
    target = b"hipv4-amdgcn-amd-amdhsa--gfx942"
    header = struct.pack("<24s4Q", b"__CLANG_OFFLOAD_BUNDLE__", 1, 4096, len(code), len(target))
    bundle = c.create_string_buffer((header + target).ljust(4096, b"\0") + code)
    wrapper = struct.pack("<IIQQ", 0x48495046, 1, c.addressof(bundle), 0)
    register = hip.load()["__hipRegisterFatBinary"]
    register.restype = c.c_void_p
    binary, stub = c.c_void_p(register(wrapper)), c.byref(NULL)
    hip.load()["__hipRegisterFunction"](binary, stub, b"gemm", b"gemm", -1, *[None] * 5)

    def run(name, count=KERNEL_COUNT):
        for _ in range(count):
            assert getattr(hip, name)(stub, Dim3(304, 1, 1), Dim3(256, 1, 1), ARGUMENTS, 0, 0) == 0

    run("hipLaunchKernel", 600)
    assert hip.hipDeviceSynchronize() == 0
    for name in ("hipLaunchKernel", "hipLaunchKernel_spt", "hipLaunchCooperativeKernel_spt"):
        assert_duration(EXPECTED_SECONDS, lambda name=name: run(name))


@check_with_both_hips(compute="time")
def capture_is_not_charged_and_a_large_graph_is_throttled():
    stream = hip.create_stream()
    function = load_kernel()
    assert hip.hipStreamBeginCapture(stream, 0) == 0
    launch_kernels(function, stream)
    graph = hip.query("hipStreamEndCapture", stream)
    instance = hip.query("hipGraphInstantiate", graph, 0, 0, 0, output_index=0)
    exhaust_credit()
    assert_duration(EXPECTED_SECONDS, lambda: hip.hipGraphLaunch(instance, stream))
    assert_duration(EXPECTED_SECONDS, lambda: hip.hipGraphLaunch_spt(instance, stream))


@check_with_both_hips(compute="time")
def launches_do_not_block_while_a_stream_waits_for_the_host():
    first, second, event = hip.create_stream(), hip.create_stream(), hip.query("hipEventCreate")
    function = exhaust_credit()
    release = threading.Event()
    callback = c.CFUNCTYPE(None, c.c_void_p)(lambda _: release.wait() and None)
    assert hip.hipLaunchHostFunc(first, callback, None) == 0
    launch_kernels(function, first, KERNEL_COUNT // 2)
    assert hip.hipEventRecord(event, first) == 0
    assert hip.hipStreamWaitEvent(second, event, 0) == 0
    launch_kernels(function, second, KERNEL_COUNT // 2)
    assert hip.hipGetLastError() == 0
    time.sleep(5)
    # The wait is not charged and earns 200 ms of credit. The first queue's window is forwarded.
    start = time.monotonic()
    release.set()
    assert hip.hipDeviceSynchronize() == 0
    assert EXPECTED_SECONDS - 0.5 < time.monotonic() - start < EXPECTED_SECONDS


@check(compute="time")
def child_cannot_override_the_time_limit():
    run_in_child(run_one_process, env=make_minimal_environment(HIP_DEVICE_CORE_LIMIT="100"))


@check(compute="time")
def time_limit_survives_exec():
    exhaust_credit()
    command = build_command(run_one_process)
    os.execve(command[0], command, make_minimal_environment())


@check(compute="time")
def forked_child_shares_the_time_limit():
    function = exhaust_credit()

    def launch_in_both_processes():
        if os.fork() == 0:
            launch_kernels(load_kernel(), hip.create_stream(), KERNEL_COUNT // 2)
            os._exit(hip.hipDeviceSynchronize())
        launch_kernels(function, count=KERNEL_COUNT // 2)
        assert os.wait()[1] == 0

    assert_duration(EXPECTED_SECONDS, launch_in_both_processes)


@check(compute="time", arguments=("garbage",))
@check(compute="time", arguments=("truncate",))
@check(compute="time", arguments=("remove",))
def corrupted_shared_files_do_not_disable_the_limit(corruption):
    function = exhaust_credit()
    paths = [os.environ["HIP_DEVICE_SHARED_DIR_0"] + "/quotarig-turns", *glob.glob("/tmp/*.time-*")]
    assert len(paths) == 2

    def work():
        launch_kernels(function)
        for path in paths:
            time.sleep(0.2)
            if corruption == "remove":
                os.unlink(path)
                continue
            with open(path, "r+b") as file:
                file.write(b"\x5a" * 4096) if corruption == "garbage" else file.truncate(0)

    assert_duration(EXPECTED_SECONDS, work)


@check(
    compute="none",
    env={"HIP_DEVICE_CORE_LIMIT": "25", "HIP_DEVICE_SHARED_DIR_0": "/absent"},
    expected_messages=(
        "cannot acquire a slot in /absent/quotarig-turns;"
        " other containers' GPU time may be charged to this one",
    ),
)
@check(compute="none", env={"HIP_DEVICE_CORE_LIMIT": " 25% "})
def time_limit_works_without_a_shared_directory():
    run_one_process()


@check(
    compute="none",
    env={"HIP_DEVICE_CORE_LIMIT": "0.25"},
    expected_messages=(
        "HIP_DEVICE_CORE_LIMIT=0.25 is not a whole percentage from 0 to 100;"
        " GPU memory will be refused",
    ),
)
def invalid_time_limit_fails_closed():
    assert hip.malloc(1)[0] == OUT_OF_MEMORY


class BarrierProducer:
    """Writes barrier packets to an HSA queue. Each decrements `signal` when it runs."""

    def __init__(self):
        self.queue = hsa.create_queue(hsa.list_gpus()[0])
        self.ring, self.doorbell = struct.unpack("8xQQ", c.string_at(self.queue, 24))
        self.signal = hsa.query("hsa_signal_create", 100, 0, None)

    def reserve_slot(self):
        return hsa.hsa_queue_add_write_index_relaxed(self.queue, 1)

    def write_header(self, index):
        c.c_uint16.from_address(self.ring + 64 * index).value = 3

    def write_body(self, index):
        Word.from_address(self.ring + 64 * index + 56).value = self.signal

    def write_packet(self):
        index = self.reserve_slot()
        self.write_body(index)
        self.write_header(index)
        return index

    def ring_doorbell(self, index):
        hsa.hsa_signal_store_screlease(self.doorbell, index)

    def count_completed(self, wait_seconds=0.001):
        time.sleep(wait_seconds)
        return 100 - hsa.hsa_signal_load_scacquire(self.signal)


def run_in_thread(function):
    thread = threading.Thread(target=function)
    thread.start()
    thread.join()


@check(compute="time", arguments=("limiter",))
@check(compute="time", arguments=("producer",))
def a_packet_with_a_valid_header_waits_for_its_doorbell(other_thread):
    """HIP 6.1 and 6.2 write a graph's packets in this order."""
    function = load_kernel()
    producer = BarrierProducer()
    index = producer.reserve_slot()
    producer.write_header(index)
    if other_thread == "limiter":
        launch_kernels(function)
        time.sleep(0.2)
    else:
        run_in_thread(lambda: producer.ring_doorbell(producer.write_packet()))
    assert producer.count_completed() == 0
    producer.write_body(index)
    producer.write_header(index)
    producer.ring_doorbell(index)
    packet_count = 1 if other_thread == "limiter" else 2
    assert producer.count_completed() == packet_count
    assert hsa.hsa_queue_load_read_index_scacquire(producer.queue) == packet_count


@check(compute="time")
def one_doorbell_may_cover_several_packets():
    producer = BarrierProducer()
    producer.ring_doorbell([producer.write_packet() for _ in range(3)][-1])
    assert producer.count_completed() == 3
    run_in_thread(producer.write_packet)
    producer.ring_doorbell(producer.write_packet())
    assert producer.count_completed(wait_seconds=0.06) == 5


@check(compute="time", env={"HSA_CU_MASK": "0:0-31"})
def queue_keeps_its_mask_across_hsa_reinitialization():
    for _ in range(2):
        queue = hsa.create_queue(hsa.list_gpus()[0])
        assert hsa.set_cus(queue, range(16, 48)) == 0
        assert hsa.get_cus(queue) == list(range(16, 32))
        assert hsa.hsa_queue_destroy(queue) == 0
        hsa.create_queue(hsa.list_gpus()[0])
        assert (hsa.hsa_shut_down(), hsa.hsa_shut_down()) == (0, 0)
