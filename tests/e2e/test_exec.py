"""`quotarig exec` passes streams, signals and the exit status through, as `env` does."""

import signal

import pytest
from conftest import PROGRAMS_DIR, PYTHON


def test_streams_cwd_environment_and_status_pass_through(quotarig, containment):
    quotarig.env["GREETING"] = "grüß dich"
    script = 'cat; pwd -P; echo "$GREETING" > note; printf "%s|" "$@" >&2; exit 42'
    arguments = ["", "--json", "[a,b]", "--", "two words"]
    result = quotarig.exec(containment, "--", "sh", "-c", script, "sh", *arguments, stdin="input\n")
    assert (result.returncode, result.stdout) == (42, f"input\n{quotarig.directory}\n")
    assert result.stderr == "|--json|[a,b]|--|two words|"
    assert (quotarig.directory / "note").read_text() == "grüß dich\n"


def test_tmp_can_be_working_directory(quotarig, containment):
    script = f"echo kept > {quotarig.directory.name}/note"
    assert (
        quotarig.exec(
            containment, "--", "sh", "-c", script, cwd=quotarig.directory.parent
        ).returncode
        == 0
    )
    assert (quotarig.directory / "note").read_text() == "kept\n"


def test_large_output_is_not_reported_as_flood(quotarig):
    result = quotarig.exec("--", "seq", 300_000)
    assert (result.returncode, len(result.stdout.split())) == (0, 300_000)


def test_flags_set_pod_limits(quotarig):
    flags = ["--model", "MI300X", "--gpus", 2, "--gpumem", "4Gi", "--gpucores", 25]
    names = ["HSA_CU_MASK", "HIP_DEVICE_MEMORY_LIMIT", "HIP_DEVICE_MEMORY_LIMIT_1"]
    assert quotarig.exec(*flags, "--", "printenv", *names).stdout == "0:0-75;1:0-75\n4096m\n4096m\n"

    script = 'echo "$HIP_DEVICE_CORE_LIMIT:$HSA_CU_MASK"; test -w "$HIP_DEVICE_SHARED_DIR_1"'
    result = quotarig.exec(*flags, "--compute", "time", "--", "sh", "-c", script)
    assert (result.returncode, result.stdout) == (0, "25:\n")


@pytest.mark.parametrize(
    ("arguments", "expected_status", "expected_message"),
    [
        (["--", "no-such-program"], 127, "no-such-program"),
        (["--", "/etc/passwd"], 126, "Permission denied"),
        (["--", "sh", "-c", "kill -SEGV $$"], 139, ""),
        (["--gpumem", "999999", "--", "true"], 125, "only 196592 MiB"),
        (["--gpucores", "101", "--", "true"], 125, "--gpucores"),
        (["--interposer", "absent.so", "--", "true"], 125, "absent.so"),
        (["--gpumemory", "1", "--", "true"], 125, "--gpumemory"),
        ([], 125, "after `--`"),
        (["--", PYTHON, "-c", "import threading; threading.Event().wait()"], 125, "deadlock"),
    ],
)
def test_exit_status_identifies_failure(quotarig, arguments, expected_status, expected_message):
    result = quotarig.exec(*arguments)
    assert (result.returncode, result.stdout) == (expected_status, "")
    assert expected_message in result.stderr


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGUSR1])
def test_exec_waits_for_stdin_and_forwards_signals(quotarig, signal_number):
    script = (
        'trap "echo bye; exit 9" TERM USR1; echo ready; read -r line; echo "$line"; read -r line'
    )
    process = quotarig.start("exec", "--", "sh", "-c", script)
    assert process.stdout.readline() == "ready\n"
    print("hello", file=process.stdin, flush=True)
    assert process.stdout.readline() == "hello\n"
    process.send_signal(signal_number)
    assert process.stdout.readline() == "bye\n"
    assert quotarig.wait(process).returncode == 9


def test_signal_is_forwarded_while_stdout_is_blocked(quotarig):
    process = quotarig.start("exec", "--", "head", "-c", "10M", "/dev/zero")
    process.stdout.read(1)
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 128 + signal.SIGTERM
    quotarig.wait(process)


def test_other_descriptors_pass_through(quotarig, containment):
    quotarig.command = ["sh", "-c", 'exec "$@" 3>three 7<&0', "sh", *quotarig.command]
    assert (
        quotarig.exec(containment, "--", "sh", "-c", "cat <&7 >&3", stdin="input").returncode == 0
    )
    assert (quotarig.directory / "three").read_text() == "input"


def test_warns_about_output_file_in_private_tmp(quotarig, containment):
    path = f"/tmp/{quotarig.directory.name}-output"
    assert (
        f"{path} was made in the pod's own /tmp"
        in quotarig.exec(containment, "--", "touch", path).stderr
    )


def test_static_program_reports_interposer_not_loaded(quotarig):
    result = quotarig.exec("--", PROGRAMS_DIR / "static_program")
    assert (result.returncode, result.scenario["pods"]["exec"]["metrics"]["interposer_loaded"]) == (
        0,
        False,
    )
