"""`quotarig doctor`, on hosts with different restrictions."""

import re

from conftest import BUILD_DIR, PROGRAMS_DIR


def parse_checks(stdout):
    return {
        name: answer == "yes" for answer, name in re.findall(r"^ +(yes|no) +(\S+)", stdout, re.M)
    }


def test_doctor_agrees_with_working_containment_modes(quotarig):
    result = quotarig.invoke("doctor")
    assert (result.returncode, result.stdout.splitlines()[0]) == (0, "sim: works")
    for mode in ("namespaces", "paths"):
        works = quotarig.exec("--containment", mode, "--", "true").returncode == 0
        assert parse_checks(result.stdout)[mode] == works


def test_doctor_reports_denied_namespaces(quotarig):
    quotarig.command.insert(0, PROGRAMS_DIR / "like_docker")
    result = quotarig.invoke("doctor")
    assert parse_checks(result.stdout).items() >= {"namespaces": False, "paths": True}.items()
    assert "user.max_user_namespaces" in result.stdout
    assert "ASLR" in result.stdout


def test_doctor_reports_denied_ptrace(quotarig):
    quotarig.command[:0] = [PROGRAMS_DIR / "like_docker", "--no-ptrace"]
    result = quotarig.invoke("doctor")
    assert parse_checks(result.stdout).items() >= {"paths": False, "--real-time": True}.items()
    assert "SYS_PTRACE" in result.stdout
    assert (result.returncode, result.stdout.splitlines()[0]) == (
        0,
        "sim: works only with --real-time",
    )


def test_doctor_reports_missing_gpu(quotarig):
    quotarig.env["ROCR_VISIBLE_DEVICES"] = "-1"
    result = quotarig.invoke("doctor", "--backend", "hardware")
    assert result.returncode == 77
    assert "hardware: does not work" in result.stdout


def test_doctor_in_pod_reports_only_real_time(quotarig):
    result = quotarig.exec("--interposer=none", "--", BUILD_DIR / "bin/quotarig", "doctor")
    assert result.stdout.splitlines()[0] == "sim: works only with --real-time", result.stdout


def test_doctor_reports_gpu_of_simulated_node(quotarig, amd_hip):
    node_flags = ["--hip", amd_hip, "--interposer", "none", "--compute", "none"]
    result = quotarig.exec(
        *node_flags, "--", BUILD_DIR / "bin/quotarig", "doctor", "--backend", "hardware"
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "gfx942, 304 CUs" in result.stdout
