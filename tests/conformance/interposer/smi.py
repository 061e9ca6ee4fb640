"""rocm_smi and amd_smi show the limit, and the container's own use and processes."""

import ctypes as c
import json
import os
import shutil
import struct
import subprocess

from pods import check, make_minimal_environment, run_in_child
from rocm import MIB, Library, Word, hip, hsa

GPU_MIB = 206141652992 // MIB
VRAM, VISIBLE_VRAM = 0, 1
# The container lists the GPUs in another order than SMI does.
REVERSED = {"ROCR_VISIBLE_DEVICES": "1,0", "HIP_DEVICE_MEMORY_LIMIT_1": "2Gi"}


class Process(c.Structure):
    _fields_ = (("pid", c.c_uint32), ("vram", Word), ("rest", Word * 2))


def query_list(call, kind):
    """Queries the count and then the items, and asserts that a spare element is not written."""
    count = c.c_uint32()
    assert call(None, c.byref(count)) == 0
    items = (kind * (count.value + 1))()
    count.value += 1
    assert call(items, c.byref(count)) == 0
    assert not any(bytes(items)[-c.sizeof(kind) :])
    return items[: count.value]


def query_rocm_smi(path):
    smi = Library(path)
    assert smi.rsmi_init(0) == 0

    def get_memory(gpu, kind):
        return [smi.query(f"rsmi_dev_memory_{n}_get", gpu, kind) // MIB for n in ("total", "usage")]

    def get_process_details(pid):
        gpus = query_list(lambda *out: smi.rsmi_compute_process_gpus_get(pid, *out), c.c_uint32)
        all_gpus = smi.query("rsmi_compute_process_info_by_pid_get", pid, ctype=Process)
        one_gpu = smi.query("rsmi_compute_process_info_by_device_get", pid, 1, ctype=Process)
        return [pid, gpus, all_gpus.vram // MIB, one_gpu.vram // MIB]

    assert [get_memory(gpu, VISIBLE_VRAM) for gpu in (0, 1)] == [
        get_memory(gpu, VRAM) for gpu in (0, 1)
    ]
    processes = query_list(smi.rsmi_compute_process_info_get, Process)
    zero_capacity = c.c_uint32(0)
    assert smi.rsmi_compute_process_info_get(c.byref(Process()), c.byref(zero_capacity)) == 11
    with open("/proc/self/maps") as maps:
        assert "libhsa" not in maps.read()
    return [
        get_memory(0, VRAM),
        get_memory(1, VRAM),
        [get_process_details(process.pid) for process in processes],
    ]


def allocate_on_both_gpus():
    """100 MiB on the container's first GPU, which is SMI's second, and 200 on the other."""
    assert hip.malloc(100)[0] == hip.hipSetDevice(1) == hip.malloc_managed(200)[0] == 0


@check(gpus=2, env=REVERSED, neighbour=True)
@check(gpus=2, env=REVERSED, neighbour=True, flags=("--containment=paths",))
def rocm_smi_in_a_process_without_hsa():
    assert run_in_child(allocate_on_both_gpus) is None  # and has ended
    allocate_on_both_gpus()
    expected = [[2048, 200], [1024, 100], [[os.getpid(), [0, 1], 300, 100]]]
    assert (
        run_in_child(query_rocm_smi, "librocm_smi64.so", env=make_minimal_environment()) == expected
    )


def query_amd_smi(file_name, version_words, entry_size):
    smi = Library(file_name)
    assert smi.amdsmi_init(2) == 0
    assert smi.query("amdsmi_get_lib_version", ctype=c.c_uint32 * 8)[:2] == version_words
    name_length = 32 if entry_size == 224 else 256
    view = []
    for socket in query_list(lambda a, n: smi.amdsmi_get_socket_handles(n, a), Word):
        (gpu,) = query_list(lambda a, n, s=socket: smi.amdsmi_get_processor_handles(s, n, a), Word)
        memory = [
            smi.query(f"amdsmi_get_gpu_memory_{n}", gpu, VRAM) // MIB for n in ("total", "usage")
        ]
        assert smi.query("amdsmi_get_gpu_vram_usage", gpu, ctype=c.c_uint32 * 4)[:2] == memory
        info = smi.query("amdsmi_get_gpu_vram_info", gpu, ctype=Word * 73)
        assert info[33 if version_words[0] >= 26 else 1] == memory[0]
        kind = c.c_ubyte * entry_size
        for entry in query_list(lambda a, n, g=gpu: smi.amdsmi_get_gpu_process_list(g, n, a), kind):
            name, pid, used, vram = struct.unpack_from(f"{name_length}sI4xQ80xQ", entry)
            memory += [name.rstrip(b"\0").decode(), pid, used // MIB, vram // MIB]
        view.append(memory)
    (process,) = query_list(smi.amdsmi_get_gpu_compute_process_info, Process)
    by_pid = smi.query("amdsmi_get_gpu_compute_process_info_by_pid", process.pid, ctype=Process)
    gpus, count = (c.c_uint32 * 8)(), c.c_uint32(8)
    assert smi.amdsmi_get_gpu_compute_process_gpus(process.pid, gpus, c.byref(count)) == 0
    return [*view, [process.pid, by_pid.vram // MIB, gpus[: count.value]]]


def check_release(rocm, *arguments):
    return check(gpus=2, env=REVERSED, neighbour=True, node={"rocm": rocm}, arguments=arguments)


@check_release("6.2", "libamd_smi.so", [24, 6], 224)
@check_release("6.3", "libamd_smi.so", [24, 7], 224)
@check_release("6.3", "libamd_smi.so.25", [25, 1], 224)
@check_release("6.3.3", "libamd_smi.so", [25, 1], 224)
@check_release("6.4", "libamd_smi.so", [25, 25], 704)
@check_release("7.0", "libamd_smi.so", [26, 0], 704)
@check_release("7.2", "libamd_smi.so", [26, 2], 704)
@check_release("7.2", "libamd_smi.so.27", [27, 1], 704)
def amd_smi_in_each_layout(file_name, version_words, entry_size):
    hip.name = "libamdhip64.so.7" if version_words[0] >= 26 else hip.name
    allocate_on_both_gpus()
    with open("/proc/self/comm") as file:
        own_process = [file.read().strip(), os.getpid()]
    expected = [
        [2048, 200, *own_process, 200, 200],
        [1024, 100, *own_process, 100, 100],
        [own_process[1], 300, [0, 1]],
    ]
    assert run_in_child(query_amd_smi, file_name, version_words, entry_size) == expected


@check()
def a_process_with_a_queue_is_listed_and_every_copy_of_a_library_is_hooked():
    hsa.create_queue(hsa.list_gpus()[0])
    for name in ("librocm_smi64.so", "libamd_smi.so"):
        smi = Library(name)
        assert smi.rsmi_init(0) == 0
        assert smi.query("rsmi_dev_memory_total_get", 0, VRAM) == 1024 * MIB
        count = c.c_uint32()
        assert smi.rsmi_compute_process_gpus_get(os.getpid(), None, c.byref(count)) == 0
        assert count.value == 1


def run_rocm_smi():
    command = ["rocm-smi", "--showmeminfo", "vram", "--showpids", "--json"]
    report = json.loads(subprocess.check_output(command))
    card = report["card0"]
    memory = [int(card[f"VRAM Total {infix}Memory (B)"]) // MIB for infix in ("", "Used ")]
    return memory, {pid: row.split(", ")[1:3] for pid, row in report["system"].items()}


@check(neighbour=True)
def the_rocm_smi_command_shows_the_container():
    if not shutil.which("rocm-smi"):
        return "SKIP: rocm-smi is not installed"
    assert hip.malloc(100)[0] == 0
    assert run_rocm_smi() == ([1024, 100], {f"PID{os.getpid()}": ["1", str(100 * MIB)]})
    return None


def query_totals():
    smi = Library("librocm_smi64.so")
    assert smi.rsmi_init(0) == 0
    memory = [smi.query(f"rsmi_dev_memory_{n}_get", 0, VRAM) // MIB for n in ("total", "usage")]
    return [*memory, len(query_list(smi.rsmi_compute_process_info_get, Process))]


@check(neighbour=True, mib=0, node={"overcommit": 2})
def whole_gpu_container_sees_unmodified_values():
    assert hip.malloc(2000)[0] == 0
    assert query_totals() == [GPU_MIB, 2512, 2]
