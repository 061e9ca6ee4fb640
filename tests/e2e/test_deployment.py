"""Every process of a pod starts, and stays limited, whatever its user and its environment."""

import ctypes.util
import json
import os
import shutil
import subprocess

import pytest
from conftest import (
    BUILD_DIR,
    PROGRAMS_DIR,
    PYTHON,
    SOURCE_DIR,
    TOY_INTERPOSER,
    format_expect,
    format_pod,
)

INTERPOSER_TEST_DIR = BUILD_DIR / "tests/fixtures/interposer_clients"
STARTUP_REPORT = INTERPOSER_TEST_DIR / "startup_report"
LOADER = "/lib64/ld-linux-x86-64.so.2"
OTHER_UID = 65534
AS_OTHER_USER = ["setpriv", f"--reuid={OTHER_UID}", f"--regid={OTHER_UID}", "--clear-groups"]
# Prints for each GPU its total and available MiB, and the number of CUs of a new queue.
PRINT_LIMITS = (
    f"import sys; sys.path.append({str(SOURCE_DIR / 'tests/conformance/interposer')!r});"
    "from rocm import hsa;"
    "print([[hsa.get_total_mib(g), hsa.get_available_mib(g), len(hsa.get_cus(hsa.create_queue(g)))]"
    " for g in hsa.list_gpus()])"
)
LIMITS_COMMAND = [PYTHON, "-BSc", PRINT_LIMITS]
EXPECTED_LIMITS = [[1024, 1024, 76]]


@pytest.fixture
def other_user(quotarig):
    """Skips the test unless a pod can switch to a user who can run the build."""
    access_check = [
        *AS_OTHER_USER,
        *("test", "-x", STARTUP_REPORT, "-a", "-x", PYTHON, "-a", "-r", SOURCE_DIR / "README.md"),
    ]
    if os.geteuid() != 0 or subprocess.call(access_check) != 0:
        pytest.skip("needs root, and a build that other users can read")
    quotarig.directory.chmod(0o755)
    quotarig.temp_directory.chmod(0o755)


def get_outputs(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return [process["output"] for process in result.scenario["pods"]["p"]["processes"]]


def run_in_pod(quotarig, command, *flags):
    (output,) = get_outputs(quotarig.run_scenario(format_pod(command=command), *flags))
    return output


def assert_starts_unchanged(quotarig, command, *flags):
    """Asserts that `command`, which runs startup_report, prints the same in and outside a pod."""
    expected = subprocess.check_output(command, text=True, cwd=quotarig.directory)
    assert "interposer 0" in expected
    assert run_in_pod(quotarig, command, *flags) == expected.replace("interposer 0", "interposer 1")


@pytest.mark.parametrize("umask", [0o000, 0o077])
def test_temporary_directories_have_mode_1777(quotarig, containment, umask):
    quotarig.popen_options = {"umask": umask}
    command = ["stat", "-c", "%a", "/tmp", "/dev/shm"]
    assert run_in_pod(quotarig, command, containment) == "1777\n1777\n"


@pytest.mark.usefixtures("other_user")
@pytest.mark.parametrize("root_is_first", [True, False])
def test_two_users_share_one_limit(quotarig, containment, root_is_first):
    quotarig.popen_options = {"umask": 0o077}
    allocate_command = [
        PYTHON,
        "-BSc",
        f"{PRINT_LIMITS}; hsa.allocate(hsa.list_gpus()[0], 24); __import__('time').sleep(2)",
    ]
    commands = [allocate_command, [*AS_OTHER_USER, *allocate_command]]
    first, second = commands if root_is_first else commands[::-1]
    scenario = (
        format_pod(command=first) + f'[[pod.process]]\nstart = "1s"\ncommand = {json.dumps(second)}'
    )
    outputs = get_outputs(quotarig.run_scenario(scenario, containment))
    assert list(map(json.loads, outputs)) == [EXPECTED_LIMITS, [[1024, 1000, 76]]]


@pytest.mark.usefixtures("other_user")
@pytest.mark.parametrize(
    "flags", [["--containment=auto"], ["--containment=paths"], ["--real-time"]]
)
def test_second_user_can_use_the_pods_files(quotarig, flags):
    if "--real-time" in flags and subprocess.call(["unshare", "-pmf", "--mount-proc", "true"]) != 0:
        pytest.skip("no namespaces")
    quotarig.popen_options = {"umask": 0o077}
    script = """
        touch /tmp/a /dev/shm/a "$HIP_DEVICE_SHARED_DIR_0/a"
        test -w /dev/kfd -a -w /dev/dri/renderD128 -a -r "$ROCM_PATH/lib/libamdhip64.so"
        cat /sys/class/drm/card0/device/mem_info_vram_total
        "$@"
    """
    command = [*AS_OTHER_USER, "sh", "-ec", script, "sh", *LIMITS_COMMAND]
    scenario = '[[node]]\nrocm = "6.4"\n' + format_pod(command=command, extra='compute = "time"')
    assert get_outputs(quotarig.run_scenario(scenario, *flags)) == [
        f"{1 << 30}\n[[1024.0, 1024.0, 304]]\n"
    ]


@pytest.mark.parametrize(
    "prefix",
    [
        ["env", "-i"],
        ["env", "-u", "LD_AUDIT", "HIP_DEVICE_MEMORY_LIMIT_0=9g", "HSA_CU_MASK="],
        ["env", "-i", "LD_AUDIT="],
        ["env", "-i", LOADER],
        ["env", "-i", "sh", "-c", '"$@"; exit', "sh"],
        [PYTHON, "-Sc", "import subprocess, sys; subprocess.check_call(sys.argv[1:], env={})"],
    ],
)
def test_cleared_environment_stays_limited(quotarig, containment, prefix):
    assert (
        json.loads(run_in_pod(quotarig, [*prefix, *LIMITS_COMMAND], containment)) == EXPECTED_LIMITS
    )


@pytest.mark.usefixtures("other_user")
@pytest.mark.parametrize(
    "prefix",
    [
        ["su", "-s", "/bin/sh", "-", "root", "-c", 'exec "$@"', "--", "sh"],
        [*AS_OTHER_USER, "env", "-i"],
        [*AS_OTHER_USER, "env", "-i", "HIP_DEVICE_MEMORY_LIMIT=9g", "ROCR_VISIBLE_DEVICES=0"],
    ],
)
def test_login_shell_and_another_user_stay_limited(quotarig, containment, prefix):
    assert (
        json.loads(run_in_pod(quotarig, [*prefix, *LIMITS_COMMAND], containment)) == EXPECTED_LIMITS
    )


def test_cleared_environment_keeps_the_time_limit(quotarig, containment):
    scenario = """
        duration = "2s"
        [kernel]
        work = { time = "1ms" }
    """
    unset = '["LD_AUDIT", "HIP_DEVICE_CORE_LIMIT", "HIP_DEVICE_SHARED_DIR_0"]'
    steps = f'{{ unset = {unset}, exec = [{{ launch = "work", for = "1h" }}] }}'
    scenario += format_pod(steps=steps, extra='compute = "time"') + format_expect(
        "share", "min = 22\nmax = 28"
    )
    result = quotarig.run_scenario(scenario, containment)
    assert result.returncode == 0, result.stdout + result.stderr


def test_cleared_environment_stays_limited_in_real_time(quotarig):
    if subprocess.call(["unshare", "-Urpmf", "--mount-proc", "true"]) != 0:
        pytest.skip("no namespaces")
    script = "ls -A /etc; env -i cat /sys/class/drm/card0/device/mem_info_vram_total"
    *entries, total = quotarig.exec(
        "--real-time", "--gpumem=1024", "--", "sh", "-c", script
    ).stdout.splitlines()
    assert set(entries) == {*os.listdir("/etc"), "ld.so.preload", "quotarig-interposer.env"}
    assert int(total) == 1 << 30
    assert not os.path.exists("/etc/quotarig-interposer.env")


def test_host_ld_so_preload_entries_are_kept(quotarig, containment):
    """The "host" is a mount namespace of the test's own, with an overlay on /etc."""
    (quotarig.directory / "etc").mkdir()
    (quotarig.directory / "etc/ld.so.preload").write_text(
        str(INTERPOSER_TEST_DIR / "libgetenv_hook.so")
    )
    mount = 'mount -t overlay -o lowerdir=etc:/etc overlay /etc && exec "$@"'
    prefix = ["unshare", "-Urm", "sh", "-c", mount, "sh"]
    if subprocess.call([*prefix, "true"], cwd=quotarig.directory) != 0:
        pytest.skip("no overlay in a user namespace")
    quotarig.command = [*prefix, *quotarig.command]
    maps = run_in_pod(
        quotarig,
        ["env", "-i", "grep", "-o", r"lib[a-z_-]*\(hook\|interposer\).so", "/proc/self/maps"],
        containment,
    )
    assert "libgetenv_hook.so" in maps
    assert "libquotarig-interposer.so" in maps


@pytest.mark.parametrize("interposer", ["none", TOY_INTERPOSER])
def test_external_interposer_gets_no_deployment_files(quotarig, containment, interposer):
    script = f"""
        test ! -e /etc/quotarig-interposer.env
        env -i {STARTUP_REPORT}
        cat /sys/class/drm/card0/device/mem_info_vram_total
    """
    output = run_in_pod(quotarig, ["sh", "-ec", script], containment, "--interposer", interposer)
    assert output.startswith("interposer 0\n")
    assert int(output.split()[-1]) > 190 << 30


@pytest.mark.parametrize(
    "command",
    [
        [STARTUP_REPORT, "", "two words", ""],
        ["A=1", "GLIBC_TUNABLES=glibc.malloc.arena_max=2", "LD_AUDIT=", "Z=", STARTUP_REPORT],
        [PYTHON, "-Sc", f"import os; os.execve({str(STARTUP_REPORT)!r}, ['other', 'x'], {{}})"],
        [LOADER, "--argv0", "other", STARTUP_REPORT, "x"],
        ["./script", "x"],
        ["./link"],
        ["ASAN_OPTIONS=detect_leaks=0", INTERPOSER_TEST_DIR / "startup_report_asan"],
        [
            f"LD_PRELOAD={INTERPOSER_TEST_DIR}/libstatic_tls_8.so",
            STARTUP_REPORT,
        ],  # its constructor runs once
    ],
)
def test_restart_is_not_visible_to_the_program(quotarig, containment, command):
    (quotarig.directory / "link").symlink_to(STARTUP_REPORT)
    (quotarig.directory / "script").write_text("#!./link an option\n")
    (quotarig.directory / "script").chmod(0o755)
    assert_starts_unchanged(quotarig, ["env", "-i", *command], containment)


def test_login_shell_inherits_ld_audit(quotarig):
    script = "import os; os.execve('/bin/bash', ['-bash', '--noprofile', '-c', 'env'], {})"
    variables = run_in_pod(quotarig, [PYTHON, "-Sc", script]).splitlines()
    assert [entry for entry in variables if entry.startswith(("LD_", "GLIBC_", "QUOTARIG_"))] == [
        f"LD_AUDIT={BUILD_DIR.resolve()}/lib/quotarig/libquotarig-interposer.so"
    ]


def test_only_variables_that_were_in_effect_are_restored(quotarig):
    saved = "QUOTARIG_SAVED_LD_PRELOAD=a.so QUOTARIG_SAVED_LD_AUDIT=interposer.so"
    script = f"exec env QUOTARIG_RESTART=$$:0:x QUOTARIG_RESTART_NAME=x {saved} {STARTUP_REPORT}"
    output = run_in_pod(quotarig, ["sh", "-c", script])
    assert "variable QUOTARIG_SAVED_LD_AUDIT=" in output
    assert "variable LD_AUDIT=" not in output
    assert "variable LD_PRELOAD=" not in output


def test_missing_interposer_is_reported_once(quotarig):
    script = (
        f"echo LD_AUDIT=/absent.so > /dev/vgpu/quotarig-interposer.env; env -i A=1 {STARTUP_REPORT}"
    )
    output = run_in_pod(quotarig, ["sh", "-ec", script])
    assert output.count("'/absent.so' cannot be loaded") == 1
    assert output.endswith(f"argument {STARTUP_REPORT}\nvariable A=1\npage size 4096\n")


def test_asan_and_static_programs_start(quotarig):
    command = ["env", "ASAN_OPTIONS=detect_leaks=0", INTERPOSER_TEST_DIR / "startup_report_asan"]
    assert run_in_pod(quotarig, command).startswith("interposer 1\n")
    assert run_in_pod(quotarig, ["env", "-i", PROGRAMS_DIR / "static_program"]) == ""


@pytest.mark.usefixtures("other_user")
def test_secure_execution_is_not_restarted(quotarig):
    command = ["setpriv", f"--euid={OTHER_UID}", STARTUP_REPORT]
    output = run_in_pod(quotarig, command)
    assert output.startswith("interposer 0\nname startup_report\n")
    assert "RESTART" not in output


def build_preload_variable(*sizes):
    return "LD_PRELOAD=" + ":".join(
        f"{INTERPOSER_TEST_DIR}/libstatic_tls_{size}.so" for size in sizes
    )


@pytest.mark.parametrize(
    "variables",
    [
        [build_preload_variable(4096)],
        [build_preload_variable(8, 4096, 1400, 1048576)],
        [build_preload_variable(4096), "GLIBC_TUNABLES=glibc.malloc.arena_max=2"],
        [build_preload_variable(4096), "GLIBC_TUNABLES=glibc.rtld.optional_static_tls=0"],
    ],
)
def test_libraries_with_large_static_tls_load(quotarig, variables):
    assert_starts_unchanged(quotarig, ["env", "-i", *variables, STARTUP_REPORT])
    output = run_in_pod(quotarig, ["env", *variables, *LIMITS_COMMAND])
    assert json.loads(output.splitlines()[-1]) == EXPECTED_LIMITS


def test_program_accesses_large_tls_of_library(quotarig):
    assert run_in_pod(quotarig, [INTERPOSER_TEST_DIR / "tls_user"]) == "constructor 65536 1 0\n"


@pytest.mark.parametrize(("reserve", "size"), [("512", 1400), ("0x2000", 4096)])
def test_static_tls_reserve_for_dlopen_remains(quotarig, reserve, size):
    command = [
        *("env", build_preload_variable(1048576)),
        f"GLIBC_TUNABLES=glibc.rtld.optional_static_tls={reserve}",
        *(
            PYTHON,
            "-Sc",
            f"import ctypes; ctypes.CDLL('{INTERPOSER_TEST_DIR}/libstatic_tls_{size}.so')",
        ),
    ]
    assert run_in_pod(quotarig, command).endswith(f"constructor {size} 1 0\n")


def test_jemalloc_loads_with_only_ld_audit(quotarig):
    """A copy of the interposer gets no deployment files."""
    jemalloc = ctypes.util.find_library("jemalloc") or pytest.skip("no jemalloc")
    copy = shutil.copy(BUILD_DIR / "lib/quotarig/libquotarig-interposer.so", quotarig.directory)
    command = ["env", f"LD_PRELOAD={jemalloc}", *LIMITS_COMMAND]
    assert json.loads(run_in_pod(quotarig, command, "--interposer", copy)) == EXPECTED_LIMITS


def test_preload_library_imports_and_exports_no_function():
    library = BUILD_DIR / "lib/quotarig/libquotarig-preload.so"
    assert subprocess.check_output(["nm", "-D", library], text=True).split() == [
        "w",
        "__libc_stack_end",
    ]
