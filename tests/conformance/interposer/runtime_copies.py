"""A process with several copies of HSA and HIP, as with a Python wheel that brings its own."""

import ctypes as c
import os
import shutil

from pods import check
from rocm import OUT_OF_MEMORY, Hip, Hsa, Word, hip, hsa, stub_hsa

REJECTED = "a second copy of the HSA runtime cannot be limited, so its hsa_init fails"
ERROR, NOT_INITIALIZED = 0x1000, 0x100B


def copy_library(library, path):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    return shutil.copyfile(f"{os.environ['ROCM_PATH']}/lib/{library.name}", path)


def assert_limited(runtime):
    (gpu,) = runtime.list_gpus()
    assert runtime.get_total_mib(gpu) == 1024
    assert (runtime.allocate(gpu, 1000)[0], runtime.allocate(gpu, 100)[0]) == (0, 0x1008)


@check(arguments=(0,), expected_messages=(REJECTED,) * 2)
@check(arguments=(1,), expected_messages=(REJECTED,) * 2, flags=("--containment=paths",))
@check(arguments=(2,), expected_messages=(REJECTED,) * 2)
@check(arguments=(1,), expected_messages=(REJECTED,) * 2, compute="time")
def first_instance_to_call_hsa_init_becomes_active(active_index):
    wheels = [Hsa(copy_library(hsa, f"/tmp/{name}/libhsa-runtime64.so")) for name in "ab"]
    runtimes = [hsa, *wheels]
    assert len({runtime.load()._handle for runtime in runtimes}) == 3
    active = runtimes.pop(active_index)
    assert_limited(active)
    is_masked = active.get_cus(active.create_queue(active.list_gpus()[0])) == list(range(76))
    assert is_masked == ("HSA_CU_MASK" in os.environ)
    for inactive in runtimes:
        assert (inactive.hsa_init(), inactive.hsa_shut_down()) == (ERROR, NOT_INITIALIZED)
    assert active.get_available_mib(active.list_gpus()[0]) == 24


@check()
def another_copy_starts_after_a_complete_shutdown():
    stub_hsa.load()
    hsa.load()
    assert (stub_hsa.hsa_init(), stub_hsa.hsa_shut_down()) == (0, 0)
    assert_limited(hsa)


@check()
def unloading_an_unused_copy_leaves_the_other_working():
    hsa.load()
    assert c.CDLL(None).dlclose(Word(stub_hsa.load()._handle)) == 0
    assert hsa.hsa_iterate_agents(None, None) == NOT_INITIALIZED
    assert_limited(hsa)


@check()
def system_hsa_is_one_instance_by_any_path():
    by_path = Hsa("/opt/rocm/lib/libhsa-runtime64.so")
    assert hsa.load()._handle == by_path.load()._handle


@check()
def a_second_copy_of_hip_is_charged_for_managed_memory():
    hip.load()
    second = Hip(copy_library(hip, "/tmp/wheel/libamdhip64-1a2b3c.so"))
    status, block = second.malloc_managed(1000)
    assert (status, second.malloc_managed(100)[0], hip.malloc_managed(100)[0]) == (
        0,
        OUT_OF_MEMORY,
        OUT_OF_MEMORY,
    )
    assert (second.hipFree(block), second.get_free_mib()) == (0, 1024)
