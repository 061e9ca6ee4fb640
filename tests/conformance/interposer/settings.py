"""Tests that the container's settings override a process's own environment."""

import ctypes as c
import os
import struct
import subprocess

from pods import check, check_with_both_hips, make_minimal_environment, run_in_child
from rocm import INVALID_ARGUMENT, OUT_OF_MEMORY, hip, hsa, make_mask_words, stub_hsa

REFUSED_SUFFIX = "; GPU memory will be refused"
PER_GPU_SETTINGS = {"HIP_DEVICE_MEMORY_LIMIT_1": "2Gi", "HSA_CU_MASK": "0:0-15;1:16-47"}
FIRST_GPU, SECOND_GPU = [1024, 0, 15], [2048, 16, 47]
OVERRIDES = {
    "HIP_DEVICE_MEMORY_LIMIT": "99g",
    "HIP_DEVICE_MEMORY_LIMIT_0": "99g",
    "HIP_DEVICE_MEMORY_SHARED_CACHE": "/tmp/mine",
    "HSA_CU_MASK": "0,1:0-303",
    "HSA_CU_MASK_SKIP_INIT": "1",
    "ROC_GLOBAL_CU_MASK": "0x" + "f" * 76,
    "ROCR_VISIBLE_DEVICES": "0,1,2,3",
}
RDNA = {"model": "rx7900xtx"}
QUEUE_ERROR = "cannot apply the container's CU mask or priority; queue creation fails"
UNSHARE = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]


def get_gpu_limits(changes=None):
    """Returns for each GPU the available MiB, and a new queue's first and last CU."""
    os.environ.update(changes or {})
    masks = [(gpu, hsa.get_cus(hsa.create_queue(gpu))) for gpu in hsa.list_gpus()]
    return [[hsa.get_available_mib(gpu), cus[0], cus[-1]] for gpu, cus in masks]


@check(gpus=2, env=PER_GPU_SETTINGS, node={"gpus": 4})
@check(gpus=2, env=PER_GPU_SETTINGS, node={"gpus": 4}, only_ld_audit=True)
@check(gpus=2, env=PER_GPU_SETTINGS, node={"gpus": 4}, flags=("--containment=paths",))
@check(gpus=2, env=PER_GPU_SETTINGS, node={"gpus": 4}, flags=("--containment=paths", "--real-time"))
def child_keeps_the_settings_with_any_environment():
    assert hip.malloc(24)[0] == 0
    expected = [[1000, 0, 15], SECOND_GPU]
    assert run_in_child(get_gpu_limits, env=make_minimal_environment()) == expected
    assert run_in_child(get_gpu_limits, env=make_minimal_environment(**OVERRIDES)) == expected
    assert run_in_child(get_gpu_limits, OVERRIDES) == expected


@check(gpus=2, env=PER_GPU_SETTINGS, node={"gpus": 4})
def limit_and_mask_follow_the_gpu_when_a_child_narrows_the_list():
    first, second = os.environ["ROCR_VISIBLE_DEVICES"].split(",")
    for visible, expected in {
        "1": [SECOND_GPU],
        f"{second},{first}": [SECOND_GPU, FIRST_GPU],
        "GPU-0123": [FIRST_GPU, SECOND_GPU],
        "": [],
    }.items():
        assert run_in_child(get_gpu_limits, {"ROCR_VISIBLE_DEVICES": visible}) == expected, visible


@check_with_both_hips(gpus=2, env=PER_GPU_SETTINGS)
def hip_sees_the_narrowed_list():
    os.environ.update(ROCR_VISIBLE_DEVICES="1,0", HIP_VISIBLE_DEVICES="0")
    assert hip.query("hipGetDeviceCount", ctype=c.c_int) == 1
    assert (hip.malloc_managed(48)[0], hip.get_memory_info()) == (0, (2000, 2048))


@check(gpus=2, env=PER_GPU_SETTINGS)
def the_list_is_read_again_only_after_a_complete_shut_down():
    assert hsa.hsa_init() == 0
    assert get_gpu_limits({"ROCR_VISIBLE_DEVICES": "1"}) == [FIRST_GPU, SECOND_GPU]
    while hsa.hsa_shut_down() == 0:
        pass
    assert get_gpu_limits() == [SECOND_GPU]


@check(gpus=2, compute="none")
def process_mask_applies_if_the_container_has_none():
    process_setting = {"HSA_CU_MASK": "0:8-15"}
    masked, whole = [1024, 8, 15], [1024, 0, 303]
    assert run_in_child(get_gpu_limits, process_setting) == [masked, whole]
    assert run_in_child(get_gpu_limits, process_setting | {"ROCR_VISIBLE_DEVICES": "1,0"}) == [
        masked,
        whole,
    ]


@check(compute="none", env={"ROC_GLOBAL_CU_MASK": "0xffff00"}, arguments=(8, 23))
@check(compute="none", env={"ROC_GLOBAL_CU_MASK": "f0"}, node=RDNA, arguments=(8, 15))
@check(env={"ROC_GLOBAL_CU_MASK": "0xffff" + "0" * 16}, arguments=(64, 75))
def container_global_mask_applies_to_every_queue(first, last):
    assert run_in_child(get_gpu_limits, env=make_minimal_environment(**OVERRIDES)) == [
        [1024, first, last]
    ]


@check(env={"HSA_CU_MASK": "0:16-47"})
def queue_mask_is_restricted_to_the_container_mask():
    queue = hsa.create_queue(hsa.list_gpus()[0])
    allowed = list(range(16, 48))
    for requested, expected in [
        (range(304), allowed),
        (range(32), allowed[:16]),
        ([100], allowed),
        ([], allowed),
        ([0, 43], [16, 17, 18, 20, 21, 22, 23, 43]),  # an XCD without a bit would run unmasked
    ]:
        assert (hsa.set_cus(queue, requested), hsa.get_cus(queue)) == (0, expected), requested
    assert (hsa.hsa_amd_queue_cu_set_mask(queue, 0, None), hsa.get_cus(queue)) == (0, allowed)
    assert hsa.hsa_amd_queue_cu_set_mask(queue, 31, make_mask_words([16])) == INVALID_ARGUMENT
    assert hsa.hsa_queue_destroy(queue) == 0


@check(node=RDNA)
def mask_that_splits_a_cu_pair_is_rejected():
    queue = hsa.create_queue(hsa.list_gpus()[0])
    assert (hsa.set_cus(queue, range(3)), hsa.get_cus(queue)) == (INVALID_ARGUMENT, list(range(24)))
    assert (hsa.set_cus(queue, [2, 3, 51]), hsa.get_cus(queue)) == (0, [2, 3])


@check_with_both_hips()
def stream_with_a_mask_beyond_the_container_mask_works():
    stream = hip.query(
        "hipExtStreamCreateWithCUMask", 10, make_mask_words(range(200)), output_index=0
    )
    assert hip.hipMemsetAsync(hip.malloc(1)[1], 0, 16, stream) == 0
    assert hip.hipStreamSynchronize(stream) == 0


@check(
    env={"HSA_CU_MASK": "0:0-3"},
    arguments=(3,),
    expected_messages=("the CU mask of GPU 0 has no CU on some XCDs, which run unmasked",),
)
@check(
    env={"HSA_CU_MASK": "0:0-14"},
    node=RDNA,
    arguments=(95,),
    expected_messages=("the CU mask of GPU 0 splits a pair of CUs, so the driver ignores it",),
)
def ineffective_container_mask_is_reported(last):
    assert get_gpu_limits() == [[1024, 0, last]]


def check_invalid_value(name, value, message):
    return check(gpus=2, env={name: value}, expected_messages=(message + REFUSED_SUFFIX,))


@check_invalid_value(
    "HIP_DEVICE_MEMORY_LIMIT_0",
    "-1\x1b",
    "HIP_DEVICE_MEMORY_LIMIT_0=-1? is not a size such as 4096m or 4Gi",
)
@check_invalid_value("HSA_CU_MASK", "0-75", "HSA_CU_MASK=0-75 is not a list such as 0:0-75;1:0-37")
@check_invalid_value("HSA_CU_MASK", "0:400", "the CU mask of GPU 0 selects no existing CU")
@check_invalid_value(
    "HIP_DEVICE_MEMORY_SHARED_CACHE",
    "ledger",
    "HIP_DEVICE_MEMORY_SHARED_CACHE=ledger is not an absolute path",
)
@check_invalid_value("ROC_GLOBAL_CU_MASK", "0", "ROC_GLOBAL_CU_MASK=0 is not a mask such as 0xffff")
@check_invalid_value(
    "AMD_TASK_PRIORITY",
    "low",
    "AMD_TASK_PRIORITY=low is not 0 (high) or a greater number (low)",
)
def invalid_value_is_reported_once():
    assert hip.malloc(1)[0] == hip.malloc(2)[0] == hip.malloc_managed(1)[0] == OUT_OF_MEMORY
    assert hip.get_free_mib() == 0


def get_queue_priorities():
    """Returns a new queue's priority, and its priority after setting normal and then high."""
    priority = stub_hsa.get_variable("stub_priority", c.c_int)
    queue = stub_hsa.create_queue(stub_hsa.list_gpus()[0])
    observed = [priority.value]
    for requested in (1, 2):
        assert stub_hsa.hsa_amd_queue_set_priority(queue, requested) == 0
        observed.append(priority.value)
    return observed


@check(env={"AMD_TASK_PRIORITY": "1"}, arguments=("0", [0, 0, 0]))
@check(env={"AMD_TASK_PRIORITY": "0"}, arguments=("1", [2, 1, 2]))
@check(arguments=("", [1, 1, 2]))
def queue_priority_is_capped_at_the_container_priority(process_setting, expected):
    assert (
        run_in_child(
            get_queue_priorities, env=make_minimal_environment(AMD_TASK_PRIORITY=process_setting)
        )
        == expected
    )


@check(env={"AMD_TASK_PRIORITY": "1"}, expected_messages=(QUEUE_ERROR,))
def queue_creation_fails_if_the_priority_cannot_be_set():
    gpu = stub_hsa.list_gpus()[0]
    stub_hsa.get_variable("stub_fails", c.c_bool).value = True
    queue = c.c_void_p()
    assert stub_hsa.hsa_queue_create(gpu, 64, 0, None, None, 0, 0, c.byref(queue)) == 0x1008
    assert not queue


def create_queues_from_descriptors(priority, mask=None, version=1):
    """Creates two queues. Returns the status, and the last one's priority and first mask word."""
    words = c.c_uint32(mask or 0)
    address, bits = (c.addressof(words), 32) if mask else (0, 0)
    layout = struct.Struct("<H10xI16xQQ8xI36x")
    descriptors = c.create_string_buffer(layout.pack(version, priority, 0, address, bits) * 2, 192)
    status = stub_hsa.hsa_amd_queue_create(stub_hsa.list_gpus()[0], descriptors, 2)
    for _, kept_priority, queue, *kept_mask in layout.iter_unpack(descriptors):
        assert (kept_priority, kept_mask, queue != 0) == (priority, [address, bits], status == 0)
    observed = (stub_hsa.get_variable(f"stub_{name}", c.c_uint32) for name in ("priority", "mask"))
    return status, *(variable.value for variable in observed)


@check(env={"AMD_TASK_PRIORITY": "1", "HSA_CU_MASK": "0:8-23"}, expected_messages=(QUEUE_ERROR,))
def queue_from_a_descriptor_gets_the_container_settings():
    assert create_queues_from_descriptors(1) == (0, 0, 0xFFFF00)
    assert create_queues_from_descriptors(2, mask=0xFFFF) == (0, 0, 0xFF00)
    assert create_queues_from_descriptors(0, mask=0xFF) == (0, 0, 0xFFFF00)
    assert create_queues_from_descriptors(1, version=2)[0] == 0x1008


@check(compute="none", arguments=([0, 1, 2],))
@check(compute="none", env={"AMD_TASK_PRIORITY": "0"}, arguments=([0, 2, 2],))
def descriptor_mask_applies_if_the_container_has_none(priorities):
    for requested, expected in enumerate(priorities):
        assert create_queues_from_descriptors(requested, mask=0xF0) == (0, expected, 0xF0)


@check(env={"AMD_TASK_PRIORITY": "1"}, arguments=([0, 0],))
@check(env={"ROC_GLOBAL_CU_MASK": "ff"}, arguments=([0x1008, 1],), expected_messages=(QUEUE_ERROR,))
def counted_queue_gets_the_container_settings_or_fails(expected):
    gpu, queue = stub_hsa.list_gpus()[0], c.c_void_p()
    status = stub_hsa.hsa_amd_counted_queue_acquire(gpu, 0, 2, None, None, 0, c.byref(queue))
    assert [status, stub_hsa.get_variable("stub_priority", c.c_int).value] == expected


def get_limit_mib():
    return stub_hsa.get_total_mib(stub_hsa.list_gpus()[0])


def get_child_limit_mib(wipe):
    """With `wipe`, first overwrites this process's environment as setproctitle does."""
    env = make_minimal_environment(HIP_DEVICE_MEMORY_LIMIT="3g")
    if wipe:
        with open("/proc/self/stat") as file:
            start, end = map(int, file.read().rsplit(")", 1)[1].split()[47:49])
        c.memset(start, 0, end - start)
    return run_in_child(get_limit_mib, env=env)


def get_limit_in_pid_namespace(init_environment, *call, extra_wrapper=()):
    """Runs `call` in a new PID namespace whose PID 1 has only `init_environment`."""
    shell = ["env", "-i", *(f"{name}={value}" for name, value in init_environment.items())]
    process_setting = [
        f"{name}={value}"
        for name, value in make_minimal_environment(HIP_DEVICE_MEMORY_LIMIT="2g").items()
    ]
    wrapper = [
        *("env", "-u", "LD_AUDIT", *UNSHARE),
        *shell,
        "/bin/sh",
        "-c",
        '"$@"; exit',
        "sh",
        *extra_wrapper,
        "/usr/bin/env",
        "-i",
        *process_setting,
    ]
    return run_in_child(*call, wrapper=wrapper)


@check(compute="none", flags=("--real-time",), only_ld_audit=True)
def oldest_ancestor_applies_if_pid_1_has_no_settings():
    if subprocess.call(["unshare", "-Urpf", "--mount-proc", "true"]) != 0:
        return "SKIP: no PID namespaces"
    assert get_limit_in_pid_namespace({"HIP_DEVICE_MEMORY_LIMIT": "5g"}, get_limit_mib) == 5120
    another_container = ["/usr/bin/unshare", "--mount"]
    assert (
        get_limit_in_pid_namespace(
            {"HIP_DEVICE_MEMORY_LIMIT": "5g"}, get_limit_mib, extra_wrapper=another_container
        )
        == 2048
    )
    assert get_limit_in_pid_namespace({"ROCR_VISIBLE_DEVICES": "0"}, get_limit_mib) == 2048
    assert get_limit_in_pid_namespace({}, get_child_limit_mib, False) == 2048
    assert get_limit_in_pid_namespace({}, get_child_limit_mib, True) == 3072
    assert (
        get_limit_in_pid_namespace(
            make_minimal_environment(ROCR_VISIBLE_DEVICES="0,1"), get_limit_mib
        )
        == 2048
    )
    return None


def get_own_and_child_limits():
    return [
        os.getpid(),
        get_gpu_limits(),
        run_in_child(get_gpu_limits, env=make_minimal_environment()),
        run_in_child(list_high_descriptors),
    ]


def list_high_descriptors():
    return [name for name in os.listdir("/proc/self/fd") if int(name) > 900]


@check(gpus=2, env=PER_GPU_SETTINGS, flags=("--real-time",), only_ld_audit=True)
def settings_survive_exec_and_setproctitle_in_pid_1():
    """As in `command: [sh, -c, "NAME=value program"]`, where the program becomes PID 1."""
    if subprocess.call([*UNSHARE, "true"]) != 0:
        return "SKIP: no PID namespaces"
    overrides = [f"{name}={value}" for name, value in OVERRIDES.items()]
    for changes in (overrides, ["-u", "HSA_CU_MASK", "-u", "HIP_DEVICE_MEMORY_LIMIT_1"]):
        observed = run_in_child(get_own_and_child_limits, wrapper=[*UNSHARE, "env", *changes])
        assert observed == [1, [FIRST_GPU, SECOND_GPU], [FIRST_GPU, SECOND_GPU], []]
    assert run_in_child(get_child_limit_mib, True, wrapper=UNSHARE) == 1024
    return None


@check(
    flags=("--real-time",),
    only_ld_audit=True,
    expected_messages=(
        "HIP_DEVICE_MEMORY_LIMIT is set for GPU 2, "
        "which is not in the container, but not for GPU 0",
        "HSA_CU_MASK is set for GPU 3, which is not in the container, but not for GPU 1",
    ),
)
def out_of_range_gpu_indices_are_reported():
    if subprocess.call([*UNSHARE, "true"]) != 0:
        return "SKIP: no PID namespaces"
    out_of_range = {"HIP_DEVICE_MEMORY_LIMIT_1": "1g", "HIP_DEVICE_MEMORY_LIMIT_2": "1g"}
    assert (
        run_in_child(
            get_limit_mib,
            env=make_minimal_environment(**out_of_range, HSA_CU_MASK="0,3:0-7"),
            wrapper=UNSHARE,
        )
        == 8192
    )
    return None


@check(
    expected_messages=(
        "no limit is enforced when the interposer is preloaded; list it in LD_AUDIT",
    )
)
def preloading_the_interposer_is_reported():
    library = os.environ["LD_AUDIT"]
    subprocess.check_call(["true"], env={"LD_PRELOAD": library})
    subprocess.check_call(["true"], env={"LD_PRELOAD": library, "LD_AUDIT": library})
    subprocess.check_call(["/lib64/ld-linux-x86-64.so.2", "--audit", library, "/bin/true"], env={})


@check(
    expected_messages=("LD_AUDIT lists the interposer more than once; remove all entries but one",)
)
def duplicate_ld_audit_entry_is_reported():
    twice = os.environ | {"LD_AUDIT": ":".join([os.environ["LD_AUDIT"]] * 2)}
    assert subprocess.call([os.environ["BUILT"] + "/routes_lazy", "call"], env=twice) == 126
