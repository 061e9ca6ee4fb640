"""The driver's VRAM files in /sys show the container's limit and use."""

import ctypes
import glob
import os
import shutil
import subprocess

from pods import check
from rocm import MIB, get_build_path, hip

GIB = 1024 * MIB
MIN_GPU_BYTES = 190 * GIB
PATHS_CONTAINMENT = ("--containment=paths",)


def get_device_directory(gpu=0):
    bus_id = hip.query(
        "hipDeviceGetPCIBusId", 32, gpu, ctype=ctypes.c_char * 32, output_index=0
    ).decode()
    return f"/sys/bus/pci/devices/{bus_id.lower()}"


def read_text(path):
    with open(path) as file:
        return file.read()


def run_shell(script, *arguments):
    return subprocess.check_output(["bash", "-ec", script, "bash", *arguments], text=True)


@check(gpus=2, env={"HIP_DEVICE_MEMORY_LIMIT_1": "2Gi"}, node={"gpus": 4}, neighbour=True)
@check(gpus=2, env={"HIP_DEVICE_MEMORY_LIMIT_1": "2Gi"}, neighbour=True, flags=PATHS_CONTAINMENT)
def each_gpu_shows_its_own_limit_and_use():
    assert (hip.hipSetDevice(1), hip.malloc(100)[0]) == (0, 0)
    for gpu, total, used in [(0, GIB, 0), (1, 2 * GIB, 100 * MIB)]:
        for prefix in ("vram", "vis_vram"):
            stem = f"{get_device_directory(gpu)}/mem_info_{prefix}"
            assert read_text(f"{stem}_total") == f"{total}\n"
            assert read_text(f"{stem}_used") == f"{used}\n"
    banks = glob.glob("/sys/class/kfd/kfd/topology/nodes/*/mem_banks/0/properties")
    tables = [dict(map(str.split, read_text(bank).splitlines())) for bank in banks]
    assert sorted(int(table["size_in_bytes"]) for table in tables) == [GIB, 2 * GIB]
    assert list(tables[0]) == ["heap_type", "size_in_bytes", "flags", "width", "mem_clk_max"]


@check()
@check(flags=PATHS_CONTAINMENT)
def every_path_shows_the_limit():
    directory = get_device_directory()
    name = "mem_info_vram_total"
    os.symlink(f"{directory}/{name}", "/tmp/link")
    descriptor = os.open(name, os.O_RDONLY, dir_fd=os.open(directory, os.O_RDONLY))
    assert os.read(descriptor, 100) == b"%d\n" % GIB
    os.chdir(directory)
    for path in [
        name,
        "/tmp/link",
        f"/proc/self/fd/{descriptor}",
        os.path.realpath(f"{directory}/{name}"),
        f"/sys/class/drm/card0/device/{name}",
        f"/sys//class/drm/./renderD128/device/power/../{name}",
    ]:
        assert read_text(path) == f"{GIB}\n", path


@check()
@check(flags=PATHS_CONTAINMENT)
def common_programs_show_the_limit():
    path = f"{get_device_directory()}/mem_info_vram_total"
    for script in [
        'cat "$1"',
        'cat "$1" > /tmp/out; cat /tmp/out',
        'cp "$1" /tmp/copy; cat /tmp/copy',
        'read value < "$1"; echo $value',
        'echo $(< "$1")',
        'sed -n p < "$1"',
        'awk 1 "$1"',
        'dd if="$1" bs=3 status=none',
        'env -i cat "$1"',
    ]:
        assert run_shell(script, path) == f"{GIB}\n", script
    assert read_text(shutil.copyfile(path, "/tmp/sent")) == f"{GIB}\n"


@check()
def open_descriptor_tracks_the_usage():
    path = f"{get_device_directory()}/mem_info_vram_used"
    descriptor = os.open(path, os.O_RDONLY)
    reader = subprocess.Popen(
        [get_build_path("stream_reader"), path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
    )
    for used_mib in (8, 16, 24):
        os.lseek(descriptor, 0, os.SEEK_SET)
        assert hip.malloc(8)[0] == 0
        expected = b"%d\n" % (used_mib * MIB)
        assert (os.read(descriptor, 100), os.read(descriptor, 100)) == (expected, b"")
        assert os.pread(os.dup(descriptor), 100, 0) == expected
        parts = [bytearray(2), bytearray(len(expected) - 2)]
        assert (os.preadv(descriptor, parts, 0), b"".join(parts)) == (len(expected), expected)
        reader.stdin.write(b"\n")
        assert reader.stdout.readline().split() == [expected.strip()] * 3
    reader.communicate()


@check()
def a_partial_read_continues_its_sample():
    descriptor = os.open(f"{get_device_directory()}/mem_info_vram_used", os.O_RDONLY)
    assert os.read(descriptor, 1) == b"0"
    assert hip.malloc(8)[0] == 0
    assert os.read(descriptor, 100) == b"\n"


@check()
def other_files_are_unchanged():
    directory = get_device_directory()
    lookalike = f"/tmp/{os.path.basename(directory)}/mem_info_vram_total"
    os.mkdir(os.path.dirname(lookalike))
    os.write(os.open(lookalike, os.O_WRONLY | os.O_CREAT, 0o444), b"99999999999\n")
    for _ in range(2):  # each open reuses the previous descriptor
        assert read_text(lookalike) == "99999999999\n"
        assert read_text(f"{directory}/mem_info_vram_total") == f"{GIB}\n"
        assert read_text(f"{directory}/vendor") == "0x1002\n"


@check()
def a_descriptor_from_a_raw_system_call_shows_the_limit():
    sys_open = 2
    directory = get_device_directory()
    assert read_text(f"{directory}/vendor") == "0x1002\n"  # the next open reuses its descriptor
    path = f"{directory}/mem_info_vram_total".encode()
    assert os.read(ctypes.CDLL(None).syscall(sys_open, path, os.O_RDONLY), 100) == b"%d\n" % GIB


@check(flags=("--interposer=none",))
def files_show_the_whole_gpu_without_the_interposer():
    assert int(read_text(f"{get_device_directory()}/mem_info_vram_total")) > MIN_GPU_BYTES
