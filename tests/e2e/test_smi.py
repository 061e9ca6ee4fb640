"""The SMI libraries and /sys, as AMD's tools and other clients use them."""

import json
import os
import re
import subprocess

import pytest
from conftest import BUILD_DIR, PYTHON, SOURCE_DIR, format_expect, format_pod

CLIENT = BUILD_DIR / "tests/conformance/smi/rocm_smi_client"
AUDITOR = BUILD_DIR / "tests/conformance/smi/libsmi_auditor.so"
CHECK_COMMAND = [PYTHON, "-S", str(SOURCE_DIR / "tests/conformance/smi/clients.py")]
NO_INTERPOSER = ["--interposer", "none"]
PRINT_SURVEY_LIBRARY = '"$0" amd_smi 3>&1 | grep -ao "libamd_smi[.a-z0-9]*"'
VRAM_BYTES = 206141652992
KERNEL = '[kernel.k]\ntime = "10ms"\n'
BUSY_STEPS = '{ call = "hipMalloc", size = "256MiB" }, { launch = "k", for = "3s" }'


def format_node(*commands, keys="", start="0s"):
    """Returns a `[[node]]` table that runs `commands` as daemons, which do not prolong the run."""
    text = f'[[node]]\nname = "n0"\n{keys}\n'
    for command in commands:
        text += f'[[node.process]]\nstart = "{start}"\ncommand = {json.dumps(command)}\n'
    return text


def format_watcher_pod(*commands, gpus=1, keys=""):
    """Returns a `[[pod]]` table that runs `commands` with 10 % of each of its GPUs."""
    limits = f'"amd.com/gpu" = {gpus}, "amd.com/gpumem" = 1024, "amd.com/gpucores" = 10'
    text = f'[[pod]]\nname = "watcher"\nlimits = {{ {limits} }}\n{keys}\n'
    for command in commands:
        text += (
            f"[[pod.process]]\ncommand = {json.dumps([str(argument) for argument in command])}\n"
        )
    return text


def assert_passed(result):
    assert result.scenario["status"] == "passed", result.stdout + result.stderr
    return result.scenario


def get_watcher_outputs(result):
    return [process["output"] for process in assert_passed(result)["pods"]["watcher"]["processes"]]


def test_debian_rocm_smi_prints_simulated_values(quotarig, containment):
    result = quotarig.exec(
        containment, "--", "rocm-smi", "--showmeminfo", "vram", "--showuse", "--json"
    )
    assert result.returncode == 0, result.stderr
    device = json.loads(result.stdout)["card0"]
    assert device["VRAM Total Memory (B)"] == str(VRAM_BYTES)
    assert (device["VRAM Total Used Memory (B)"], device["GPU use (%)"]) == ("0", "0")


def test_busy_percent_tracks_load_of_other_pod(quotarig):
    steps = """
        { sleep = "1s" },
        { play = "half", for = "1s", every = "20ms" },
        { launch = "k", for = "1s" },
    """
    script = """
        sleep 0.7
        for phase in idle half full; do
          rocm-smi --showuse --json; cat /sys/class/drm/card0/device/gpu_busy_percent; sleep 1
        done
    """
    half_load_sequence = (
        '[sequence.half]\nsteps = [{ launch = "k", workgroups = 1, count = 1, time = "10ms" }]\n'
    )
    scenario = (
        KERNEL
        + half_load_sequence
        + format_pod(steps=steps)
        + format_watcher_pod(["sh", "-ec", script])
    )
    lines = get_watcher_outputs(quotarig.run_scenario(scenario))[0].splitlines()
    percentages = [int(json.loads(line)["card0"]["GPU use (%)"]) for line in lines[::2]]
    assert percentages == pytest.approx([0, 50, 100], abs=5)
    assert [int(line) for line in lines[1::2]] == pytest.approx(percentages, abs=2)


def test_rocm_smi_prints_summary_topology_and_processes(quotarig):
    # Version 5 exits with the status of the last call that failed, such as that for a fan.
    scripts = [
        "rocm-smi || test $? = 2",
        "rocm-smi --showtopo",
        "rocm-smi --showpids",
        "rocm-smi -d 0 -a >/tmp/all 2>&1; grep -E '[Ss]eries|SKU|Traceback|End of' /tmp/all",
    ]
    scenario = (
        KERNEL
        + format_node(keys="gpus = 4\nxgmi_hive = 2")
        + format_pod(steps=BUSY_STEPS)
        + format_watcher_pod(
            *(["sh", "-c", script] for script in scripts), gpus=4, keys='start = "1s"'
        )
    )
    table, topology, pids, full_report = get_watcher_outputs(
        quotarig.run_scenario(scenario, *NO_INTERPOSER)
    )
    assert len(re.findall(r"^\d .* 750\.0W ", table, re.M)) == 4
    assert len(re.findall(r"Mhz .* 100%", table)) == 1
    assert re.search(r"GPU0 +0 +XGMI +PCIE +PCIE", topology)
    assert re.search(r"^\d+\s+UNKNOWN\s+1\s+2\d{8}\s+0\s+25", pids, re.M)
    assert "AMD Instinct MI300X" in full_report
    assert "End of ROCm SMI Log" in full_report
    assert "Traceback" not in full_report


def test_rocminfo_finds_the_driver(quotarig, containment):
    assert " is loaded" in quotarig.exec(containment, "--", "rocminfo").stdout


@pytest.mark.parametrize("mode", ["--containment=auto", "--containment=paths", "--real-time"])
def test_xla_queries_match_hip_devices_while_audit_library_uses_smi(quotarig, mode):
    scenario = format_node(keys="gpus = 4\nxgmi_hive = 2\nhip_order = [2, 0, 3, 1]")
    scenario += format_watcher_pod(["env", "-u", "ROCR_VISIBLE_DEVICES", CLIENT], gpus=4)
    (output,) = get_watcher_outputs(quotarig.run_scenario(scenario, mode, "--interposer", AUDITOR))
    descriptions = [f"{gpu}: 32000 MT/s x16, peers {gpu ^ 1}" for gpu in (2, 0, 3, 1)]
    assert output.splitlines()[-5:] == [*descriptions, "the auditor finds 1"]


def test_xla_queries_work_on_rocm_7_13_without_rocm_smi(quotarig):
    scenario = format_node(keys='gpus = 2\npartition = "DPX"\nrocm = "7.13"')
    absence_script = 'test -z "$ROCM_SMI_LIB_PATH"; ! "$0"'
    scenario += format_watcher_pod(
        [*CHECK_COMMAND, "check_xla_amd_smi_calls"], ["sh", "-ec", absence_script, CLIENT], gpus=4
    )
    result = quotarig.run_scenario(scenario, *NO_INTERPOSER)
    assert "librocm_smi64.so.1: cannot open" in get_watcher_outputs(result)[1]
    assert result.scenario["warnings"] + result.scenario["unsupported"] == []


def test_rocm_smi_quirks_are_emulated_and_unsupported_calls_reported(quotarig):
    result = quotarig.exec(
        *NO_INTERPOSER, "--gpus", 2, "--", *CHECK_COMMAND, "check_rocm_smi_edge_cases"
    )
    assert result.returncode == 0, result.stderr
    assert result.scenario["unsupported"] == ["rsmi_dev_temp_metric_get"]


@pytest.mark.parametrize(
    ("rocm", "amd_smi", "rocm_smi"),
    [
        (
            None,
            {
                "libamd_smi.so.24": "24.6",
                "libamd_smi.so.25": "25",
                "/bundled/libamd_smi.so": "24.6",
            },
            {".1": ("96", "0"), ".7": ("424", "4"), "": ("96", "4")},
        ),
        ("6.1", {"libamd_smi.so": "24.5", "libamd_smi.so.26": "26"}, {".5": ("96", "0")}),
        ("7.0", {"libamd_smi.so.1": "26"}, {".1": ("4544", "4")}),
    ],
)
def test_struct_layouts_follow_soname_and_rocm_version(quotarig, rocm, amd_smi, rocm_smi):
    commands = [[*CHECK_COMMAND, "check_amd_smi_layout", *case] for case in amd_smi.items()]
    for suffix, sizes in rocm_smi.items():
        commands.append(
            [*CHECK_COMMAND, "check_rocm_smi_layout", f"librocm_smi64.so{suffix}", *sizes]
        )
    scenario = format_node(keys=f'rocm = "{rocm}"' if rocm else "") + format_watcher_pod(*commands)
    assert assert_passed(quotarig.run_scenario(scenario, *NO_INTERPOSER))["warnings"] == []


def test_ambiguous_struct_layout_warns(quotarig):
    result = quotarig.exec(
        *NO_INTERPOSER, "--", *CHECK_COMMAND, "check_amd_smi_layout", "libamd_smi.so", "26"
    )
    assert result.returncode == 0, result.stderr
    assert ["`rocm`" in warning for warning in result.scenario["warnings"]] == [True]


def test_process_list_has_other_pods_but_not_caller(quotarig):
    second = f"[[pod.process]]\nsteps = [{BUSY_STEPS}]\n"
    scenario = KERNEL + format_pod(steps=BUSY_STEPS) + second
    assert_passed(
        quotarig.run_scenario(
            scenario
            + format_watcher_pod([*CHECK_COMMAND, "check_process_list"], keys='start = "1s"'),
            *NO_INTERPOSER,
        )
    )


def test_smi_polling_advances_virtual_time(quotarig):
    scenario = KERNEL + format_pod(steps='{ sleep = "50ms" }, { launch = "k", for = "300ms" }')
    scenario += format_watcher_pod([*CHECK_COMMAND, "wait_until_busy"])
    assert_passed(
        quotarig.run_scenario(
            scenario + format_expect("runtime_s", "min = 0.1\nmax = 0.23", "watcher")
        )
    )


@pytest.mark.parametrize(
    ("smi", "expected_output"),
    [("working", "0 100 100 0 100"), ("failing", "8 None 100 18 None"), ("stuck", "0 0 0 0 0")],
)
def test_smi_key_controls_pod_access(quotarig, smi, expected_output):
    scenario = KERNEL + format_pod(steps=BUSY_STEPS)
    scenario += format_watcher_pod(
        [*CHECK_COMMAND, "print_rocm_smi_access"], keys=f'start = "1s"\nsmi = "{smi}"'
    )
    assert get_watcher_outputs(quotarig.run_scenario(scenario, *NO_INTERPOSER)) == [
        expected_output + "\n"
    ]


def test_faults_are_visible_in_smi_and_sysfs(quotarig, containment):
    events = [
        'throttle = "n0-gpu1"\nclock_mhz = 900',
        'ecc = "n0-gpu1"\ncorrectable = true',
        'ecc = "n0-gpu1"',
        'reset = "n0-gpu1"',
        None,
        'lose = "n0-gpu1"',
    ]
    scenario = format_node(keys="gpus = 2") + format_watcher_pod(
        [*CHECK_COMMAND, "check_fault_reporting"], gpus=2
    )
    for second, event in enumerate(events, 1):
        scenario += f'[[event]]\nat = "{second}s"\n{event}\n' if event else ""
    assert_passed(quotarig.run_scenario(scenario, containment, *NO_INTERPOSER))


def test_injected_failure_affects_nth_smi_call(quotarig):
    scenario = format_watcher_pod([*CHECK_COMMAND, "check_injected_statuses"])
    for details in (
        'call = "rsmi_dev_busy_percent_get"\nnth = 2',
        'call = "amdsmi_get_gpu_activity"\nstatus = 40',
    ):
        scenario += f'[[event]]\nat = "0s"\nfail = "watcher"\n{details}\n'
    assert_passed(quotarig.run_scenario(scenario, *NO_INTERPOSER))


def test_loading_both_libraries_is_reported(quotarig):
    script = "from ctypes import CDLL; CDLL('librocm_smi64.so'); CDLL('libamd_smi.so')"
    (warning,) = quotarig.exec("--", PYTHON, "-S", "-c", script).scenario["warnings"]
    assert "both librocm_smi64 and libamd_smi" in warning


def test_ioctl_to_the_driver_is_reported(quotarig, containment):
    script = """if True:
        import ctypes, os
        for path, request in ("/dev/kfd", 0x80084B01), ("/dev/dri/renderD128", 0xC0406400):
            assert ctypes.CDLL(None).ioctl(os.open(path, os.O_RDWR), request, bytes(64)) == -1
    """
    result = quotarig.exec(containment, "--", PYTHON, "-S", "-c", script)
    assert result.scenario["unsupported"] == [
        "ioctl on /dev/dri, as by libdrm",
        "ioctl on /dev/kfd",
    ]


def test_fakes_export_every_function_of_installed_library():
    def list_functions(library):
        listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
        return set(re.findall(r" [TW] (rsmi_\w+)", listing))

    ldd_output = subprocess.check_output(["ldd", CLIENT], text=True)
    amd_functions = list_functions(re.search(r"librocm_smi64\S* => (\S+)", ldd_output)[1])
    assert "rsmi_init" in amd_functions
    for fake_library in ("librocm_smi64.so", "libamd_smi.so"):
        assert (
            amd_functions - list_functions(BUILD_DIR / "lib/quotarig/rocm/lib" / fake_library)
            == set()
        )


DEVICE_PLUGIN_SCRIPT = r"""
    cat /sys/module/amdgpu/initstate
    lsmod | grep -c amdgpu
    for gpu in /sys/module/amdgpu/drivers/pci:amdgpu/0000:* /sys/devices/platform/amdgpu_xcp_*; do
      echo "${gpu##*/}" $(ls "$gpu/drm") $(cat "$gpu/current_compute_partition" 2>/dev/null)
    done
    cd /sys/class/kfd/kfd/topology/nodes
    grep -E '^(simd_count|drm_render_minor|gfx_target_version|location_id) ' 4/properties
    grep -h weight 4/io_links/*/properties | xargs
    cd /sys/class
    realpath drm/card2/device
    ls | grep -cE '^(drm|kfd|net)$'
    cat drm/card2/device/vendor drm/card2/device/driver/module/version net/lo/mtu
    cat /sys/class/drm/card2/device/../../system/cpu/possible
    ! (echo CPX > drm/card0/device/current_compute_partition) 2>/dev/null
"""


@pytest.mark.parametrize("mode", ["--containment=auto", "--containment=paths", "--real-time"])
def test_sysfs_has_files_that_device_plugin_reads(quotarig, mode):
    scenario = format_node(["sh", "-ec", DEVICE_PLUGIN_SCRIPT], keys='gpus = 2\npartition = "DPX"')
    scenario += format_watcher_pod(
        ["sh", "-c", "ls /sys/class/drm | wc -l"], keys='start = "300ms"'
    )
    result = quotarig.run_scenario(scenario, mode)
    if any("without namespaces" in warning for warning in result.scenario["warnings"]):
        pytest.skip(result.scenario["warnings"][0])
    assert get_watcher_outputs(result) == ["2\n"]
    with open("/sys/class/net/lo/mtu") as mtu, open("/sys/devices/system/cpu/possible") as cpus:
        host_lines = (mtu.read() + cpus.read()).splitlines()
    assert result.scenario["daemons"][0]["output"].splitlines() == [
        "live",
        "1",
        "0000:05:00.0 card0 renderD128 DPX",
        "0000:25:00.0 card2 renderD130 DPX",
        "amdgpu_xcp_1 card1 renderD129",
        "amdgpu_xcp_3 card3 renderD131",
        "simd_count 608",
        "gfx_target_version 90402",
        "location_id 9473",
        "drm_render_minor 131",
        "weight 20 weight 41 weight 41 weight 13",
        "/sys/devices/pci0000:25/0000:25:00.0",
        "3",
        "0x1002",
        "6.12.12",
        *host_lines,
    ]


def test_kfd_node_ids_are_contiguous_so_interposer_finds_later_gpu(quotarig, containment):
    script = """
        cd /sys/class/kfd/kfd/topology/nodes
        echo * */gpu_id; sleep 2; echo * */gpu_id
        rocm-smi --showmeminfo vram --json
    """
    scenario = format_node(keys="gpus = 4") + format_watcher_pod(["sh", "-ec", script], gpus=2)
    scenario += '[[event]]\nat = "1s"\nlose = "n0-gpu2"\n'
    before, after, memory = get_watcher_outputs(quotarig.run_scenario(scenario, containment))[
        0
    ].splitlines()
    assert before == "0 1 2 3 4 0/gpu_id 3/gpu_id 4/gpu_id"
    assert after == "0 1 2 3 4 0/gpu_id 4/gpu_id"
    assert json.loads(memory)["card0"]["VRAM Total Memory (B)"] == str(1 << 30)


def test_sysfs_files_are_created_on_first_access(quotarig):
    script = """
        nproc >/dev/null; cat /sys/devices/system/cpu/online >/dev/null
        ls /dev/vgpu; echo then; test -d /sys/class/kfd; ls /dev/vgpu
    """
    before, after = quotarig.exec("--", "sh", "-ec", script).stdout.split("then")
    assert ("kernel" in before, "kernel" in after) == (False, True)


def test_user_rocm_path_is_preserved(quotarig):
    script = 'echo "$ROCM_PATH"; test -f "$ROCM_SMI_LIB_PATH"'
    assert os.path.isdir(quotarig.exec("--", "sh", "-ec", script).stdout.strip() + "/lib")
    quotarig.env["ROCM_PATH"] = "/opt/mine"
    result = quotarig.exec("--", "sh", "-ec", script)
    assert (result.returncode, result.stdout) == (0, "/opt/mine\n")


def test_library_is_replaced_by_name_but_sidecar_files_are_not(quotarig):
    suffixes = ["", ".6", ".6.3.42134-a9a80e791", ".6.sha256", ".6.3.42134.debug"]
    names = [quotarig.write_file(b"mine", f"libamdhip64.so{suffix}") for suffix in suffixes]
    assert quotarig.exec("--", "head", "-qc", 4, *names).stdout == "\x7fELF" * 3 + "mine" * 2


def test_survey_finds_amd_smi_27(quotarig):
    result = quotarig.exec(
        *NO_INTERPOSER,
        "--",
        "sh",
        "-c",
        PRINT_SURVEY_LIBRARY,
        BUILD_DIR / "lib/quotarig/quotarig-survey",
    )
    assert (result.returncode, result.stdout.split()) == (0, ["libamd_smi.so.27"]), result.stderr
