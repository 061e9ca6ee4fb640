"""Uses the SMI libraries through ctypes, as pyrsmi does: `clients.py CHECK [ARG...]`, in a pod.

Sizes and offsets are AMD's, written out so that they check those in abi/.
"""

import ctypes
import os
import struct
import sys
import time
from ctypes import byref, c_char_p, c_uint32, c_uint64, c_void_p

GUARD = b"\xa5"
MIB = 1 << 20
VRAM = 206141652992
DEVICE_PATH = "/sys/class/drm/card{}/device/{}"
INVALID, NOT_SUPPORTED = 1, 2


class GuardedBuffer:
    """An output buffer of `size` bytes, followed by guard bytes that detect overflow."""

    def __init__(self, size):
        self.size = size
        self._as_parameter_ = ctypes.create_string_buffer(GUARD * (size + 5000))

    def __getitem__(self, key):
        code, offset = key if isinstance(key, tuple) else (key, 0)
        data = self._as_parameter_.raw
        assert data[self.size : -1] == GUARD * 5000, "the library wrote past the end"
        if code == "text":
            return data[offset:].partition(b"\0")[0].decode()
        return struct.unpack_from(code, data, offset)[0]


def call_getter(function, size, *arguments):
    out = GuardedBuffer(size)
    status = function(*arguments, out)
    assert status == 0, (function.__name__, status)
    return out


def load_library(name):
    return ctypes.CDLL(os.path.join(os.environ["ROCM_PATH"], "lib", name))


def init_rocm_smi(name="librocm_smi64.so"):
    library = load_library(name)
    assert library.rsmi_init(0) == 0
    return library


def list_handles(function, *arguments):
    count = c_uint32()
    assert function(*arguments, byref(count), None) == 0
    found = (c_void_p * count.value)()
    assert function(*arguments, byref(count), found) == 0
    return [c_void_p(handle) for handle in found]


def list_processors(library):
    sockets = list_handles(library.amdsmi_get_socket_handles)
    return [
        gpu
        for socket in sockets
        for gpu in list_handles(library.amdsmi_get_processor_handles, socket)
    ]


def init_amd_smi(name="libamd_smi.so.26"):
    library = load_library(name)
    assert library.amdsmi_init(2) == 0
    return library, list_processors(library)


def read_text(path):
    with open(path) as file:
        return file.read().strip()


def check_rocm_smi_edge_cases():
    smi = load_library("librocm_smi64.so")
    assert call_getter(smi.rsmi_num_monitor_devices, 4)["I"] == 0
    assert smi.rsmi_dev_id_get(0, GuardedBuffer(2)) == INVALID
    assert [smi.rsmi_init(0), smi.rsmi_init(0), smi.rsmi_shut_down()] == [0, 0, 0]

    assert call_getter(smi.rsmi_dev_id_get, 2, 0)["H"] == 0x74A1
    assert smi.rsmi_dev_id_get(2, GuardedBuffer(2)) == INVALID
    assert 50e6 < call_getter(smi.rsmi_dev_power_ave_get, 8, 0, 0)["Q"] < 300e6
    assert call_getter(smi.rsmi_dev_power_cap_get, 8, 0, 0)["Q"] == 750e6
    assert smi.rsmi_dev_busy_percent_get(0, None) == INVALID
    assert smi.rsmi_dev_fan_speed_get(0, 0, None) == NOT_SUPPORTED
    assert smi.rsmi_dev_temp_metric_get(0, 1, 0, GuardedBuffer(8)) == NOT_SUPPORTED
    bandwidth = call_getter(smi.rsmi_dev_pci_bandwidth_get, 392, 0)
    assert (bandwidth["I", 4], bandwidth["Q", 16], bandwidth["I", 280]) == (1, 32e9, 16)
    pages = c_uint32(0)
    assert call_getter(smi.rsmi_dev_memory_reserved_pages_get, 0, 0, byref(pages))["B"] == GUARD[0]
    assert call_getter(smi.rsmi_topo_get_link_type, 4, 0, 1, GuardedBuffer(8))["I"] == 2
    assert smi.rsmi_topo_get_link_type(0, 1, None, GuardedBuffer(4)) == INVALID
    assert call_getter(smi.rsmi_minmax_bandwidth_get, 8, 0, 1, GuardedBuffer(8))["Q"] == 64000
    for status in (0, 16, 12345):
        text = c_char_p()
        assert smi.rsmi_status_string(status, byref(text)) == 0
        assert text.value.startswith(b"RSMI_STATUS_")
    name = GuardedBuffer(3)
    assert (smi.rsmi_dev_compute_partition_get(0, name, 3), name["text"]) == (11, "SP")
    assert smi.rsmi_dev_compute_partition_set(0, 99) == smi.rsmi_dev_gpu_reset(0) == 4
    assert [smi.rsmi_shut_down(), smi.rsmi_shut_down()] == [0, 8]
    assert "libhsa" not in read_text("/proc/self/maps")


def check_xla_amd_smi_calls():
    """Requires two MI300X GPUs in DPX mode."""
    smi = load_library("libamd_smi.so.26")
    assert smi.amdsmi_get_socket_handles(byref(c_uint32()), None) == 32
    smi, gpus = init_amd_smi()
    assert (len(list_handles(smi.amdsmi_get_socket_handles)), len(gpus)) == (2, 4)
    for gpu, bdf in zip(gpus, (0x0500, 0x0501, 0x2500, 0x2501), strict=True):
        assert call_getter(smi.amdsmi_get_processor_type, 4, gpu)["I"] == 1
        assert (
            call_getter(smi.amdsmi_get_processor_handle_from_bdf, 8, c_uint64(bdf))["Q"]
            == gpu.value
        )
        pcie = call_getter(smi.amdsmi_get_pcie_info, 512, gpu)
        assert (pcie["H", 96], pcie["I", 100]) == (16, 32000)
        assert call_getter(smi.amdsmi_get_gpu_memory_total, 8, gpu, 0)["Q"] == VRAM // 2
    assert smi.amdsmi_get_processor_handle_from_bdf(c_uint64(0x0600), GuardedBuffer(8)) == 31
    (hive,) = {call_getter(smi.amdsmi_get_xgmi_info, 64, gpu)["Q", 8] for gpu in gpus}
    assert hive == int(read_text(DEVICE_PATH.format(0, "xgmi_hive_info/xgmi_hive_id")))
    assert (
        call_getter(smi.amdsmi_topo_get_link_type, 4, gpus[0], gpus[3], GuardedBuffer(8))["I"] == 2
    )
    caches = call_getter(smi.amdsmi_get_gpu_cache_info, 384, gpus[0])
    assert [caches["I", 12 + 32 * i] for i in range(caches["I"])] == [1, 2, 3]
    assert call_getter(smi.amdsmi_get_clock_info, 32, gpus[0], 0)["I", 8] == 2100
    assert (
        call_getter(smi.amdsmi_get_gpu_id, 2, gpus[3].value)["H"] == 0x74A1
    )  # as an int, like pyrsmi
    assert smi.amdsmi_get_gpu_id(None, GuardedBuffer(2)) == INVALID
    assert smi.amdsmi_get_gpu_id(c_void_p(8), GuardedBuffer(2)) == 31
    profile, partition = GuardedBuffer(1152), GuardedBuffer(4)
    assert smi.amdsmi_get_gpu_accelerator_partition_profile(gpus[3], profile, partition) == 0
    assert (profile["I"], profile["I", 4], profile["I", 8], partition["I"]) == (2, 2, 1, 1)
    assert smi.amdsmi_set_gpu_compute_partition(gpus[0], 1) == 10
    assert [smi.amdsmi_shut_down(), smi.amdsmi_shut_down(), smi.amdsmi_init(2)] == [0, 0, 0]
    assert [gpu.value for gpu in list_processors(smi)] == [gpu.value for gpu in gpus]


# Version, then the sizes of asic_info, board_info, vram_info, power_info and gpu_metrics, and the
# offsets of device_id, vram_size and power_limit.
LAYOUTS = {
    "24.5": (24, 256, 384, 16, 68, 424, 136, 8, 20),
    "24.6": (24, 448, 768, 64, 68, 424, 328, 8, 20),
    "25": (25, 896, 1536, 64, 40, 2368, 520, 8, 28),
    "26": (26, 896, 1792, 584, 192, 4544, 520, 264, 40),
}


def check_amd_smi_layout(path, version):
    major, asic, board, vram, power, metrics, id_offset, size_offset, limit_offset = LAYOUTS[
        version
    ]
    smi, (gpu,) = init_amd_smi(path)
    assert call_getter(smi.amdsmi_get_lib_version, 24)["I"] == major
    assert call_getter(smi.amdsmi_get_gpu_asic_info, asic, gpu)["Q", id_offset] == 0x74A1
    assert call_getter(smi.amdsmi_get_gpu_board_info, board, gpu)["text"] == ""
    assert call_getter(smi.amdsmi_get_gpu_vram_info, vram, gpu)["Q", size_offset] == VRAM // MIB
    assert call_getter(smi.amdsmi_get_power_info, power, gpu)["I", limit_offset] == 750
    assert call_getter(smi.amdsmi_get_gpu_metrics_info, metrics, gpu)["H", 76] == 320


def check_rocm_smi_layout(path, metrics_size, count_offset):
    smi = init_rocm_smi(path)
    metrics = call_getter(smi.rsmi_dev_gpu_metrics_info_get, int(metrics_size), 0)
    assert (metrics["H", 76], metrics["B", int(metrics_size) - 1] in (0, 0xFF)) == (320, True)
    assert call_getter(smi.rsmi_dev_gpu_clk_freq_get, 264, 0, 0)["I", int(count_offset)] == 1


def check_process_list():
    """Requires two busy processes that hold 256 MiB each and share 76 CUs."""
    smi, (gpu,) = init_amd_smi()
    count = c_uint32(0)
    assert (smi.amdsmi_get_gpu_process_list(gpu, byref(count), None), count.value) == (0, 2)
    count, entry = c_uint32(1), GuardedBuffer(704)
    assert (smi.amdsmi_get_gpu_process_list(gpu, byref(count), entry), count.value) == (15, 2)
    assert (entry["Q", 352] // (8 * MIB), entry["I", 656]) == (32, 76)

    # pyrsmi 1.0 uses the library's own copy of rocm_smi, which amdsmi_init has initialized.
    count, first = c_uint32(1), GuardedBuffer(32)
    assert smi.rsmi_compute_process_info_get(first, byref(count)) == 11
    assert (first["I"], first["Q", 8]) == (entry["I", 256], 0)
    info = call_getter(smi.rsmi_compute_process_info_by_device_get, 32, first["I"], 0)
    assert (info["Q", 8], info["I", 24]) == (entry["Q", 352], 25)
    assert smi.rsmi_compute_process_info_by_pid_get(os.getpid(), GuardedBuffer(32)) == 10


def wait_until_busy():
    smi = init_rocm_smi()
    while call_getter(smi.rsmi_dev_busy_percent_get, 4, 0)["I"] < 100:
        pass
    counter = (c_uint64 * 2)()
    samples = []
    for _ in range(2):
        time_ns = call_getter(smi.rsmi_utilization_count_get, 8, 0, counter, 1)["Q"]
        samples.append((counter[1], time_ns / 1e6))
        time.sleep(0.01)
    (first, start_ms), (second, end_ms) = samples
    assert round((second - first) / (end_ms - start_ms)) == 100


def print_rocm_smi_access():
    smi = load_library("librocm_smi64.so")
    status = smi.rsmi_init(0)
    busy = call_getter(smi.rsmi_dev_busy_percent_get, 4, 0)["I"] if status == 0 else None
    print(status, busy, read_text(DEVICE_PATH.format(0, "gpu_busy_percent")), end=" ", flush=True)
    os.execv(sys.executable, [sys.executable, "-S", __file__, "print_amd_smi_access"])


def print_amd_smi_access():
    smi = load_library("libamd_smi.so")
    status = smi.amdsmi_init(2)
    busy = (
        call_getter(smi.amdsmi_get_gpu_activity, 64, *list_processors(smi))["I"]
        if status == 0
        else None
    )
    print(status, busy)


def check_fault_reporting():
    """Queries GPU 1 once a second, half a second after each scenario event on it."""
    smi, gpus = init_amd_smi()
    device_path = DEVICE_PATH.format(1, "{}")

    def query_after_one_second():
        time.sleep(1)
        return smi.amdsmi_get_gpu_activity(gpus[1], GuardedBuffer(64))

    time.sleep(0.5)
    assert query_after_one_second() == 0
    assert call_getter(smi.amdsmi_get_clock_info, 32, gpus[1], 0)["I"] == 900
    assert query_after_one_second() == query_after_one_second() == 0
    errors = call_getter(smi.amdsmi_get_gpu_total_ecc_count, 64, gpus[1])
    assert (errors["Q"], errors["Q", 8]) == (1, 1)
    assert read_text(device_path.format("ras/umc_err_count")) == "ue: 1\nce: 1"
    assert (
        smi.amdsmi_get_gpu_memory_reserved_pages(gpus[1], byref(c_uint32(0)), GuardedBuffer(0))
        == 41
    )
    assert (query_after_one_second(), os.path.exists(device_path.format("gpu_busy_percent"))) == (
        30,
        False,
    )
    assert (query_after_one_second(), read_text(device_path.format("gpu_busy_percent"))) == (0, "0")
    assert query_after_one_second() == 31
    assert smi.amdsmi_get_gpu_activity(gpus[0], GuardedBuffer(64)) == 0
    assert sorted(os.listdir("/sys/class/drm")) == ["card0", "renderD128"]
    assert sorted(os.listdir("/sys/class/kfd/kfd/topology/nodes")) == ["0", "1"]
    assert [smi.amdsmi_shut_down(), smi.amdsmi_init(2), len(list_processors(smi))] == [0, 0, 1]


def check_injected_statuses():
    smi, (gpu,) = init_amd_smi()
    assert [smi.rsmi_dev_busy_percent_get(0, GuardedBuffer(4)) for _ in range(3)] == [0, 6, 0]
    assert [smi.amdsmi_get_gpu_activity(gpu, GuardedBuffer(64)) for _ in range(2)] == [40, 0]


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
