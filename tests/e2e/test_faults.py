"""A faulty pod fails only its own scenario. `QuotarigRunner.wait` checks for leaked processes."""

import os
import signal

import pytest
from conftest import PROGRAMS_DIR, PYTHON, format_pod

PASSING_POD = format_pod(steps='{ call = "hipMalloc", size = "1MiB" }')
SHORT_CPU_BUDGET = ["--cpu-budget", "0.2"]


def format_faulty_pod(mode):
    return format_pod("bad", command=[PROGRAMS_DIR / "misbehave", mode])


@pytest.mark.parametrize(
    ("mode", "flags", "expected_message"),
    [
        ("deadlock", [], "deadlock: bad/main is blocked in futex"),
        ("spin", SHORT_CPU_BUDGET, "bad/main spins"),
        ("count", SHORT_CPU_BUDGET, "bad/main spins"),
        ("yield", SHORT_CPU_BUDGET, "bad/main spins"),
        ("crash", [], "Segmentation fault"),
        ("flood", [], "bad/main exceeds the output limit"),
        ("drip", [], "bad/main exceeds the output limit"),
        ("nap", ["--timeout", "0.5"], "bad/main had not ended"),
    ],
)
def test_failure_message_names_process_and_cause(
    quotarig, containment, mode, flags, expected_message
):
    files = [
        quotarig.write_file(format_faulty_pod(mode), "a.toml"),
        quotarig.write_file(PASSING_POD, "b.toml"),
    ]
    if mode == "nap":
        files.pop()  # on a busy machine it could time out too
    result = quotarig.run(*files, containment, "--jobs", 1, *flags)
    assert result.returncode == 1
    assert [scenario_result["status"] for scenario_result in result.scenarios] == [
        "failed",
        "passed",
    ][: len(files)]
    assert expected_message in result.stdout
    assert "bad/main" in result.stdout
    assert len(result.stdout) < 20_000


@pytest.mark.parametrize(
    ("mode", "expected_message"), [("deadlock", "deadlock: bad/main"), ("spin", "spins")]
)
def test_hang_is_detected_despite_duration_and_busy_pod(quotarig, mode, expected_message):
    scenario = (
        'duration = "5s"\n'
        + format_faulty_pod(mode)
        + format_pod(command=[PROGRAMS_DIR / "misbehave", "nap"])
    )
    result = quotarig.run_scenario(scenario, *SHORT_CPU_BUDGET)
    assert result.returncode == 1
    assert expected_message in result.stdout


def test_server_blocked_until_duration_is_not_a_deadlock(quotarig):
    result = quotarig.run_scenario(
        'duration = "5s"\n' + format_pod(command=["sh", "-c", "mkfifo /tmp/f; cat /tmp/f"])
    )
    assert (result.returncode, result.scenario["elapsed_s"]) == (0, 5)


def test_kill_event_ends_spinning_process(quotarig):
    result = quotarig.run_scenario(format_faulty_pod("spin") + '[[event]]\nat = "1s"\nkill = "bad"')
    assert (result.returncode, result.scenario["elapsed_s"]) == (0, 1)


def start_three_scenarios(quotarig, containment):
    """Returns once the first scenario has passed and the second is in an endless loop."""
    os.mkfifo(quotarig.directory / "started")
    # O_RDWR keeps the pod from blocking in open(), which would be reported as a deadlock.
    fifo_fd = os.open(quotarig.directory / "started", os.O_RDWR)
    endless_command = ["sh", "-c", "sleep 1000 & echo > started; while :; do sleep 1; done"]
    files = [
        quotarig.write_file(text, f"{i}.toml")
        for i, text in enumerate([PASSING_POD, format_pod(command=endless_command), PASSING_POD])
    ]
    flags = [containment, "--jobs", 1, "--json", "report.json", "--junit", "report.xml"]
    process = quotarig.start("run", *files, *flags, start_new_session=True)
    os.read(fifo_fd, 1)
    os.close(fifo_fd)
    return process


@pytest.mark.parametrize(
    ("send_signal", "signal_number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)]
)
def test_interrupt_keeps_finished_results(quotarig, containment, send_signal, signal_number):
    process = start_three_scenarios(quotarig, containment)
    send_signal(process.pid, signal_number)
    result = quotarig.wait(process)
    assert result.returncode == -signal_number
    assert result.get_by_name("status") == {"0": "passed", "1": "skipped", "2": "skipped"}
    assert (quotarig.directory / "report.xml").read_text().count("<testsuite ") == 3


def test_waiting_for_lock_of_other_container_at_duration_is_not_a_deadlock(quotarig):
    script = (
        "import fcntl, threading, time; "
        "threading.Thread(target=threading.Event().wait).start(); "
        "fcntl.flock(lock := open('s.toml'), fcntl.LOCK_EX); time.sleep(60)"
    )
    result = quotarig.run_scenario(
        'duration = "5s"\n' + format_pod(command=[PYTHON, "-c", script], extra="replicas = 2")
    )
    assert result.scenario["status"] == "passed", result.stdout


@pytest.mark.parametrize(
    ("mode", "expected_message"), [("deadlock", "deadlock: bad/main"), ("spin", "spins")]
)
def test_hang_is_detected_despite_stop_time(quotarig, mode, expected_message):
    scenario = format_pod("bad", command=[PROGRAMS_DIR / "misbehave", mode], extra='stop = "5s"')
    assert (
        expected_message
        in quotarig.run_scenario(
            scenario + format_pod(steps='{ sleep = "9s" }'), *SHORT_CPU_BUDGET
        ).stdout
    )


def test_deadlock_is_detected_despite_busy_daemon(quotarig):
    daemon = f'[[node]]\n[[node.process]]\ncommand = ["{PROGRAMS_DIR}/misbehave", "nap"]\n'
    result = quotarig.run_scenario(daemon + format_faulty_pod("deadlock"), "--timeout", 1000)
    assert "deadlock: bad/main" in result.stdout
