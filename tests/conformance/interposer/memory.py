"""Tests which allocations are charged, to which GPU, and which sizes the runtime reports."""

import ctypes as c
import os
import shutil
import struct

from pods import check, check_with_both_hips, run_in_child
from rocm import (
    INVALID_ALLOCATION,
    MIB,
    OUT_OF_MEMORY,
    OUT_OF_RESOURCES,
    Hsa,
    Word,
    hip,
    hsa,
    stub_hip,
    stub_hsa,
)

LEDGER = "/tmp/quotarig-memory-ledger"
REFUSED_SUFFIX = "; GPU memory will be refused"
RESERVE_EXHAUSTED = (
    "the memory limit and the additional 64 MiB reserved for HIP are exhausted; "
    "HIP may crash as on a full GPU"
)
PER_GPU_SETTINGS = {"HIP_DEVICE_MEMORY_LIMIT_1": "2Gi"}


@check(gpus=2, env=PER_GPU_SETTINGS)
def pools_and_regions_share_their_gpus_limit():
    host, first, second = hsa.list_agents()
    region = hsa.list_items("hsa_agent_iterate_regions", first)[0]
    assert [hsa.get_total_mib(first), hsa.get_total_mib(second)] == [1024, 2048]
    assert hsa.query("hsa_amd_memory_pool_get_info", hsa.get_pool(first), 16) == 1024 * MIB
    assert [hsa.query("hsa_region_get_info", region, attribute) for attribute in (2, 4)] == [
        1024 * MIB
    ] * 2
    block = hsa.query("hsa_memory_allocate", region, 1000 * MIB)
    assert hsa.allocate(first, 25)[0] == OUT_OF_RESOURCES
    assert hsa.allocate(first, 1025)[0] == INVALID_ALLOCATION
    assert hsa.allocate(second, 25)[0] == hsa.allocate(host, 3000)[0] == 0
    assert [hsa.get_available_mib(first), hsa.get_available_mib(second)] == [24, 2023]
    assert hsa.hsa_amd_memory_pool_free(block) == 0
    assert hsa.get_available_mib(first) == 1024


@check(env={"HIP_DEVICE_MEMORY_LIMIT_0": "1t"})
def total_memory_is_capped_at_the_gpu_size():
    assert hip.get_memory_info()[1] == 206141652992 / MIB


@check()
def failed_runtime_calls_do_not_change_the_charge():
    gpu = stub_hsa.list_gpus()[0]
    fails = stub_hsa.get_variable("stub_fails", c.c_bool)
    block = stub_hsa.allocate(gpu, 20)[1]
    fails.value = True
    assert stub_hsa.allocate(gpu, 4)[0] == stub_hsa.hsa_amd_memory_pool_free(block) == 0x1000
    assert stub_hsa.get_available_mib(gpu) == 1004
    fails.value = False
    for _ in range(2):
        assert stub_hsa.hsa_amd_memory_pool_free(block) == 0
        assert stub_hsa.get_available_mib(gpu) == 1024


@check_with_both_hips(gpus=2, env=PER_GPU_SETTINGS | {"HIP_VISIBLE_DEVICES": "1,0"})
def managed_memory_is_charged_to_the_current_gpu():
    status, block = hip.malloc_managed(1500)
    assert (status, hip.get_memory_info()) == (0, (548, 2048))
    assert hip.malloc_managed(549) == (OUT_OF_MEMORY, 0)
    assert hip.malloc_managed(549, flags=0)[0] == 1
    assert hip.malloc(549)[0] == OUT_OF_MEMORY
    assert hip.hipSetDevice(1) == hip.malloc_managed(24)[0] == hip.hipFree(block + 16) == 0
    assert hip.get_memory_info() == (1000, 1024)
    assert (hip.hipSetDevice(0), hip.get_free_mib()) == (0, 2048)


@check_with_both_hips(arguments=(0,))
@check(node={"rocm": "7.0"}, arguments=(OUT_OF_MEMORY,))
def rejected_allocation_sets_the_last_error(error_after_success):
    hip.name = "libamdhip64.so.7" if error_after_success else hip.name
    assert hip.malloc(600)[0] == 0
    for allocate in (hip.malloc, hip.malloc_managed):
        assert (
            allocate(600)[0] == hip.hipPeekAtLastError() == hip.hipGetLastError() == OUT_OF_MEMORY
        )
        assert hip.hipGetLastError() == 0
        assert (allocate(600)[0], allocate(1)[0]) == (OUT_OF_MEMORY, 0)
        assert hip.hipGetLastError() == error_after_success


@check(gpus=2)
def managed_memory_from_mmap_is_charged():
    assert stub_hip.hipInit(0) == stub_hip.hipSetDevice(1) == 0
    gpus = stub_hsa.list_gpus()

    def get_charged_mib():
        return [1024 - stub_hsa.get_available_mib(gpu) for gpu in gpus]

    blocks = [stub_hip.malloc_managed(mib)[1] for mib in (100, 200, 400)]
    assert stub_hip.malloc_managed(400)[0] == OUT_OF_MEMORY
    assert stub_hip.malloc_managed(4, flags=0)[0] == stub_hip.hipHostFree(blocks[1]) == 1
    assert stub_hip.hipFree(stub_hip.malloc(8)[1]) == 0
    assert get_charged_mib() == [0, 700]
    assert (stub_hip.hipFree(blocks[1] + 200 * MIB - 1), get_charged_mib()) == (0, [0, 500])
    assert (stub_hip.hipDeviceReset(), get_charged_mib()) == (0, [0, 400])
    assert (stub_hip.hipFree(blocks[2]), get_charged_mib()) == (0, [0, 0])


@check(gpus=2)
def managed_memory_from_a_device_pool_is_charged_once():
    assert stub_hip.hipInit(0) == 0
    gpus = stub_hsa.list_gpus()
    for source, available in zip(gpus, ([24, 1024], [1024, 24]), strict=True):
        stub_hip.get_variable("stub_managed_pool", Word).value = source
        status, block = stub_hip.malloc_managed(1000)
        assert (status, [stub_hsa.get_available_mib(gpu) for gpu in gpus]) == (0, available)
        assert stub_hip.hipFree(block) == 0


@check(amd_hip=True, arguments=("stream",))
@check(amd_hip=True, arguments=("memset",))
@check(amd_hip=True, arguments=("copy",))
def hip_internal_allocations_succeed_at_the_limit(first_use):
    block = hip.malloc(1024)[1]
    uses = {
        "stream": lambda: hip.hipStreamCreate(c.byref(Word())),
        "memset": lambda: hip.hipMemsetAsync_spt(block, 0, 16, None) or hip.hipMemset(block, 0, 16),
        "copy": lambda: hip.hipMemcpy(block, c.create_string_buffer(16), 16, 1),
    }
    assert uses[first_use]() == 0
    assert hip.get_free_mib() == 0
    assert hip.malloc(1)[0] == hip.malloc_managed(1)[0] == OUT_OF_MEMORY
    assert hsa.allocate(hsa.list_gpus()[0], 1)[0] == OUT_OF_RESOURCES
    assert hip.hipFree(block) == 0
    assert hip.get_free_mib() in (1022, 1023)


@check(expected_messages=(RESERVE_EXHAUSTED,))
def hip_internal_allocations_are_limited_to_the_reserve():
    assert stub_hip.hipInit(0) == stub_hip.malloc(1024)[0] == 0
    for size in (MIB - 1, 4 * MIB + 1):
        assert stub_hip.stub_allocate_internal_block(size) == OUT_OF_MEMORY
    statuses = [stub_hip.stub_allocate_internal_block(4 * MIB) for _ in range(18)]
    assert statuses == [0] * 16 + [OUT_OF_MEMORY] * 2


@check_with_both_hips()
def program_allocations_never_use_the_reserve():
    assert hip.malloc(1024)[0] == 0
    out, pitch = Word(), Word()
    pool = hip.query("hipDeviceGetDefaultMemPool", 0, output_index=0)
    # The first of these also creates the null stream.
    assert hip.allocate("hipMallocAsync", 2, None)[0] == OUT_OF_MEMORY
    assert hip.allocate("hipMallocFromPoolAsync", 1, pool, None)[0] == OUT_OF_MEMORY
    assert hip.allocate("hipExtMallocWithFlags", 1, 1)[0] == OUT_OF_MEMORY
    assert hip.hipMallocPitch(c.byref(out), c.byref(pitch), 1000, 2000) == OUT_OF_MEMORY
    assert hip.hipMemAllocPitch(c.byref(out), c.byref(pitch), 1000, 2000, 4) == OUT_OF_MEMORY


@check_with_both_hips()
def hip_get_proc_address_returns_the_hooks():
    def get_function(name):
        address = Word()
        assert hip.hipGetProcAddress(name, c.byref(address), 600, 0, None) == 0
        return c.CFUNCTYPE(c.c_int, c.c_void_p, Word, Word)(address.value)

    for name, mib in ((b"hipMallocManaged", 1000), (b"hipMalloc", 24)):
        assert [get_function(name)(c.byref(Word()), mib * MIB, 1) for _ in range(2)] == [0, 2]


def create_handle(mib):
    return hsa.query(
        "hsa_amd_vmem_handle_create", hsa.get_pool(hsa.list_gpus()[0]), mib * MIB, 1, 0
    )


def map_handle(handle, mib):
    address = hsa.query("hsa_amd_vmem_address_reserve", mib * MIB, 0, 0, output_index=0)
    assert hsa.hsa_amd_vmem_map(address, mib * MIB, 0, handle, 0) == 0
    return address


@check()
def virtual_memory_is_charged_until_released_and_unmapped():
    handle = create_handle(600)
    pool = hsa.get_pool(hsa.list_gpus()[0])
    assert hsa.hsa_amd_vmem_handle_create(pool, 600 * MIB, 1, 0, c.byref(Word())) == 0x1008
    address = map_handle(handle, 600)
    assert (hsa.hsa_amd_vmem_handle_release(handle), get_available_mib()) == (0, 424)
    handle = hsa.query("hsa_amd_vmem_retain_alloc_handle", address, output_index=0)
    assert (hsa.hsa_amd_vmem_unmap(address, 600 * MIB), get_available_mib()) == (0, 424)
    assert (hsa.hsa_amd_vmem_handle_release(handle), get_available_mib()) == (0, 1024)


def get_available_after_import(ipc_handle, descriptor):
    hsa.list_gpus()
    shared = (c.c_uint32 * 8)(*ipc_handle)
    address = hsa.query("hsa_amd_ipc_memory_attach", shared, 300 * MIB, 0, None)
    handle = hsa.query("hsa_amd_vmem_import_shareable_handle", descriptor)
    mapped = map_handle(handle, 400)
    samples = [get_available_mib()]
    assert hsa.hsa_amd_ipc_memory_detach(address) == hsa.hsa_amd_vmem_unmap(mapped, 400 * MIB) == 0
    assert hsa.hsa_amd_vmem_handle_release(handle) == 0
    return [*samples, get_available_mib()]


@check()
def shared_memory_is_charged_once():
    block = hsa.allocate(hsa.list_gpus()[0], 300)[1]
    ipc_handle = hsa.query("hsa_amd_ipc_memory_create", block, 300 * MIB, ctype=c.c_uint32 * 8)
    handle = create_handle(400)
    descriptor = hsa.query(
        "hsa_amd_vmem_export_shareable_handle", handle, 0, ctype=c.c_int, output_index=0
    )
    os.set_inheritable(descriptor, True)
    assert run_in_child(get_available_after_import, ipc_handle[:], descriptor) == [324, 324]
    assert get_available_after_self_import(descriptor) == 324


def get_available_after_self_import(descriptor):
    handle = hsa.query("hsa_amd_vmem_import_shareable_handle", descriptor)
    assert hsa.hsa_amd_vmem_handle_release(handle) == 0
    return get_available_mib()


def get_available_mib():
    return hsa.get_available_mib(hsa.list_gpus()[0])


def allocate(mib):
    return hsa.allocate(hsa.list_gpus()[0], mib)[0]


@check()
def forked_child_is_charged_separately_until_exec():
    gpu = stub_hsa.list_gpus()[0]
    block = stub_hsa.allocate(gpu, 600)[1]
    if os.fork() == 0:
        stub_hsa.hsa_amd_memory_pool_free(block)
        statuses = [stub_hsa.allocate(gpu, mib)[0] for mib in (600, 400)]
        os.execlp("test", "test", str(statuses), "=", str([OUT_OF_RESOURCES, 0]))
    assert os.wait()[1] == 0
    assert stub_hsa.get_available_mib(gpu) == 424


@check(
    expected_messages=(
        f"{LEDGER} is damaged or is not a ledger of this version; using {LEDGER}.v3",
    )
    * 2
)
def incompatible_ledger_file_is_left_unmodified():
    with open(LEDGER, "w") as file:
        file.write("HAMi's cache")
    assert (allocate(600), run_in_child(get_available_mib)) == (0, 424)
    with open(LEDGER) as file:
        assert file.read() == "HAMi's cache"


@check(
    expected_messages=(
        f"the ledger {LEDGER} is damaged or of another version, and running processes still use it"
        + REFUSED_SUFFIX,
        f"the ledger {LEDGER} was truncated or overwritten while in use" + REFUSED_SUFFIX,
    )
)
def truncated_ledger_rejects_allocations_and_prints_an_error():
    status, block = hip.malloc(600)
    os.truncate(LEDGER, 0)
    assert (status, run_in_child(allocate, 1)) == (0, OUT_OF_RESOURCES)
    assert (hip.hipFree(block), hip.malloc(1)[0], hip.get_free_mib()) == (0, OUT_OF_MEMORY, 0)


@check(
    expected_messages=(
        f"the ledger {LEDGER} was removed, and running processes still use it" + REFUSED_SUFFIX,
    )
)
def removed_ledger_does_not_double_the_limit():
    assert allocate(600) == 0
    os.remove(LEDGER)
    assert run_in_child(allocate, 600) == OUT_OF_RESOURCES
    assert (allocate(424), allocate(1)) == (0, OUT_OF_RESOURCES)


@check_with_both_hips(
    env={"HIP_DEVICE_MEMORY_SHARED_CACHE": "/tmp/no/ledger"},
    expected_messages=(
        "the ledger /tmp/no/ledger cannot be opened: no such directory" + REFUSED_SUFFIX,
    ),
)
def unopenable_ledger_rejects_all_allocations():
    assert hip.malloc(1)[0] == hip.malloc_managed(1)[0] == OUT_OF_MEMORY
    assert hip.get_memory_info() == (0, 1024)
    assert hip.create_stream()


@check(
    expected_messages=("a second copy of the HSA runtime cannot be limited, so its hsa_init fails",)
)
def only_one_hsa_instance_is_active_at_a_time():
    copy = Hsa(shutil.copy(stub_hsa.name, "/tmp/copy.so"))
    assert copy.get_total_mib(copy.list_gpus()[0]) == 1024
    assert c.CDLL(None).dlclose(Word(copy.load()._handle)) == 0
    assert stub_hsa.get_total_mib(stub_hsa.list_gpus()[0]) == 1024
    assert Hsa(copy.name).hsa_init() == 0x1000


@check()
def a_runtime_whose_program_headers_were_moved_is_limited():
    """Moves them to the end of the file, as patchelf does when it adds one."""
    with open(shutil.copy(stub_hsa.name, "/tmp/moved.so"), "r+b") as file:
        start, count = struct.unpack("<32xQ16xH", file.read(58))
        table = os.pread(file.fileno(), count * 56, start)
        os.pwrite(file.fileno(), table, 1 << 30)
        os.pwrite(file.fileno(), struct.pack("<Q", 1 << 30), 32)
    moved = Hsa(file.name)
    assert moved.get_total_mib(moved.list_gpus()[0]) == 1024


@check(env={"HIP_DEVICE_MEMORY_LIMIT_0": "junk"})
def ledger_is_not_opened_before_hsa_init():
    hip.load()
    assert not os.path.exists(LEDGER)
