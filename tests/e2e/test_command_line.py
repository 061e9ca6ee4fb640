"""Scenario selection and console output of `quotarig run`."""

import contextlib
import os
import pty
import shlex

from conftest import SCENARIOS_DIR, format_expect, format_pod

MATRIX = "[matrix]\nn = [1, 2, 3]\n"


def test_list_applies_filter_tag_and_set(quotarig):
    files = [
        quotarig.write_file(MATRIX + format_pod(), "sweep.toml"),
        quotarig.write_file('tags = ["t"]\n' + format_pod(), "one.toml"),
    ]

    def list_names(*flags):
        return quotarig.invoke("run", "--list", *flags, *files).stdout.split()

    assert list_names() == ["sweep[n=1]", "sweep[n=2]", "sweep[n=3]", "one"]
    assert list_names("--filter", "[n=2]", "--filter", "o?e") == ["sweep[n=2]", "one"]
    assert list_names("--tag", "t") == ["one"]
    assert list_names("--set", "n=9") == ["sweep[n=9]", "one"]


def test_failure_prints_details_and_repeat_command(quotarig):
    text = (
        MATRIX
        + format_pod(command=["echo", "said ${n}"])
        + format_expect("runtime_s", 'min = "${n}s"')
    )
    result = quotarig.run(quotarig.write_file(text, "it's here.toml"), "--seed", 7, "--set", "n=5")
    for fragment in ("it's here.toml:10", "expected: at least 5 s", "actual:   0 s", "| said 5"):
        assert fragment in result.stdout
    repeat_command = shlex.split(result.stdout.split("to repeat: ")[1].splitlines()[0])
    rerun = quotarig.run(*repeat_command[2:]).scenario
    assert [rerun[key] for key in ("name", "seed", "digest")] == [
        result.scenario[key] for key in ("name", "seed", "digest")
    ]


def test_parallel_results_are_printed_in_input_order(quotarig):
    slow_file = quotarig.write_file(
        format_pod(command=["sh", "-c", "for i in $(seq 50); do sleep 1; done"]), "slow.toml"
    )
    result = quotarig.run(slow_file, quotarig.write_file(format_pod(), "quick.toml"), "--jobs", 2)
    assert [
        line.split()[1] for line in result.stdout.splitlines() if line.startswith("passed")
    ] == [
        "slow",
        "quick",
    ]
    assert result.stdout.endswith("2 passed, 0 failed\n")
    assert "\x1b" not in result.stdout


def test_terminal_output_has_progress_and_color(quotarig):
    master_fd, slave_fd = pty.openpty()
    quotarig.invoke("run", quotarig.write_file(format_pod()), stdout=slave_fd)
    os.close(slave_fd)
    output = b""
    with contextlib.suppress(OSError), open(master_fd, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            output += chunk
    assert b"[0/1] s" in output
    assert b"\x1b[32mpassed" in output


def test_dry_run_prints_placements_and_starts_no_process(quotarig):
    result = quotarig.run_scenario(
        format_pod(command=["touch", "ran"], extra="replicas = 5"), "--dry-run"
    )
    rows = {line.split()[0]: line for line in result.stdout.splitlines() if line}
    assert result.returncode == 0
    assert "n0-gpu0" in rows["p-1"]
    assert "76-151" in rows["p-1"]
    assert "CardInsufficientCore" in rows["p-4"]
    assert not (quotarig.directory / "ran").exists()


def test_unavailable_backend_does_not_fall_back_to_simulation(quotarig):
    result = quotarig.run(SCENARIOS_DIR, "--backend", "hardware")
    assert (result.returncode, result.scenarios) == (77, [])
