"""Which GPUs HIP shows, and how HIP and HSA read their variables."""

import ctypes as c
import os

from pods import check, check_with_both_hips, run_in_child
from rocm import get_build_path, hip, hsa

PER_GPU_SETTINGS = {"HIP_DEVICE_MEMORY_LIMIT_1": "2Gi", "HIP_DEVICE_MEMORY_LIMIT_2": "3Gi"}
NO_INTERPOSER = ("--interposer=none",)
MULTIPROCESSOR_COUNT = 63  # hipDeviceAttributeMultiprocessorCount


def get_device_count():
    count = c.c_int()
    hip.hipGetDeviceCount(c.byref(count))
    return count.value


def get_limits_gib(changes):
    os.environ.update(changes)
    return [
        hip.query("hipDeviceTotalMem", gpu, output_index=0) >> 30
        for gpu in range(get_device_count())
    ]


@check_with_both_hips(gpus=3, env=PER_GPU_SETTINGS, node={"gpus": 4})
def each_visibility_variable_selects_among_the_containers_gpus():
    assert os.environ["HIP_VISIBLE_DEVICES"] == "0,1,2"
    third_uuid = os.environ["ROCR_VISIBLE_DEVICES"].split(",")[2]
    for changes, expected in [
        ({}, [1, 2, 3]),
        ({"HIP_VISIBLE_DEVICES": "2,0"}, [3, 1]),
        ({"ROCR_VISIBLE_DEVICES": "1"}, [2]),
        ({"ROCR_VISIBLE_DEVICES": f"{third_uuid},0"}, [3, 1]),
        ({"CUDA_VISIBLE_DEVICES": "2,2,1,7,0"}, [3, 2]),
        ({"CUDA_VISIBLE_DEVICES": third_uuid}, [3]),
        ({"CUDA_VISIBLE_DEVICES": '"1"'}, [2]),
        ({"CUDA_VISIBLE_DEVICES": ""}, []),
        ({"CUDA_VISIBLE_DEVICES": "1", "ROCR_VISIBLE_DEVICES": "2,0"}, [1]),
        ({"CUDA_VISIBLE_DEVICES": "1", "HIP_VISIBLE_DEVICES": "2"}, [3]),
        ({"CUDA_VISIBLE_DEVICES": "1", "HIP_VISIBLE_DEVICES": "0"}, [1]),
    ]:
        assert run_in_child(get_limits_gib, changes) == expected, changes
        assert run_in_child(get_limits_gib, {}, env=os.environ | changes) == expected, changes


@check_with_both_hips(gpus=2)
def cuda_visible_devices_does_not_affect_hsa():
    os.environ["CUDA_VISIBLE_DEVICES"] = "1"
    assert (get_device_count(), len(hsa.list_gpus())) == (1, 2)


def get_hip_view():
    return [
        hip.query("hipDeviceGetAttribute", MULTIPROCESSOR_COUNT, gpu, ctype=c.c_int, output_index=0)
        for gpu in range(get_device_count())
    ]


def get_hsa_view():
    return [len(hsa.get_cus(hsa.create_queue(gpu))) for gpu in hsa.list_gpus()]


def build_environment(**variables):
    removed = ("HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")
    kept = {name: value for name, value in os.environ.items() if name not in removed}
    return kept | {"LD_PRELOAD": get_build_path("libgetenv_hook.so")} | variables


@check_with_both_hips(gpus=2, compute="none", flags=NO_INTERPOSER)
def a_getenv_hook_changes_hsas_variables_and_not_hips():
    for name, value, expected in [
        ("CUDA_VISIBLE_DEVICES", "1", [304]),
        ("HIP_VISIBLE_DEVICES", "1", [304]),
        ("HIP_VISIBLE_DEVICES", ' "1" ', [304]),
        ("CUDA_VISIBLE_DEVICES", "", []),
        ("ROC_GLOBAL_CU_MASK", "0xffff", [16, 16]),
        ("ROC_GLOBAL_CU_MASK", '"0xff"', [8, 8]),
    ]:
        assert run_in_child(get_hip_view, env=build_environment(**{name: value})) == expected, name
        hooked = build_environment(**{f"HOOKED_{name}": value})
        assert run_in_child(get_hip_view, env=hooked) == [304, 304], name
    empty_quotes = build_environment(HIP_VISIBLE_DEVICES='""', CUDA_VISIBLE_DEVICES="0")
    assert run_in_child(get_hip_view, env=empty_quotes) == [304]
    hooked = build_environment(HOOKED_ROCR_VISIBLE_DEVICES="1", HOOKED_HSA_CU_MASK="0:0-7")
    assert run_in_child(get_hsa_view, env=hooked) == [8]


@check_with_both_hips(gpus=2, compute="none", flags=NO_INTERPOSER)
def hip_reads_its_variables_at_its_first_call():
    hip.load()
    os.environ["HIP_VISIBLE_DEVICES"] = "1"
    assert get_device_count() == 1
    os.environ.update(HIP_VISIBLE_DEVICES="0,1", ROC_GLOBAL_CU_MASK="0xff")
    assert get_hip_view() == [304]


@check(gpus=2, compute="none", flags=NO_INTERPOSER)
def hsa_reads_its_variables_again_after_a_complete_shutdown():
    assert hsa.hsa_init() == 0
    os.environ.update(ROCR_VISIBLE_DEVICES="1", HSA_CU_MASK="0:0-7")
    assert get_hsa_view() == [304, 304]
    while hsa.hsa_shut_down() == 0:
        pass
    assert get_hsa_view() == [8]
