"""The installation, tarball and .deb are self-contained, and usable from a CMake project."""

import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from conftest import BUILD_DIR, SOURCE_DIR, format_pod


def run_command(*arguments, check=True, **options):
    arguments = [str(argument) for argument in arguments]
    result = subprocess.run(
        arguments, capture_output=True, encoding="utf-8", check=False, **options
    )
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.fixture(scope="module")
def work_directory():
    with tempfile.TemporaryDirectory(prefix="packages-") as name:
        yield Path(name).resolve()


@pytest.fixture(scope="module")
def prefix(work_directory):
    run_command("cmake", "--install", BUILD_DIR, "--prefix", work_directory / "first")
    return (work_directory / "first").rename(work_directory / "moved here")


def build_package(work_directory, generator, pattern):
    run_command(
        "cpack", "--config", BUILD_DIR / "CPackConfig.cmake", "-G", generator, "-B", work_directory
    )
    (package,) = work_directory.glob(pattern)
    return package


@pytest.fixture(scope="module")
def tarball(work_directory):
    run_command(
        "tar", "-xf", build_package(work_directory, "TGZ", "*.tar.gz"), "-C", work_directory
    )
    (program,) = work_directory.glob("quotarig-*/bin/quotarig")
    return program.parents[1]


@pytest.fixture(scope="module")
def deb(work_directory):
    if not shutil.which("dpkg-shlibdeps"):
        pytest.skip("there is no dpkg-dev")
    package = build_package(work_directory, "DEB", "*.deb")
    assert "libseccomp2" in run_command("dpkg-deb", "--field", package, "Depends").stdout
    run_command("dpkg-deb", "--extract", package, work_directory / "root")
    return work_directory / "root/usr"


@pytest.mark.parametrize("fixture_name", ["prefix", "tarball", "deb"])
def test_bundled_scenarios_pass_without_source_and_build_directories(
    quotarig, request, fixture_name
):
    root = request.getfixturevalue(fixture_name)
    hide_script = 'mount -t tmpfs none "$1" && mount -t tmpfs none "$2" && shift 2 && exec "$@"'
    unshare_command = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        hide_script,
        "sh",
        BUILD_DIR,
        SOURCE_DIR,
    ]
    if run_command(*unshare_command, "true", check=False).returncode != 0:
        pytest.skip("this host allows no mount namespace")
    quotarig.command = [*unshare_command, root / "bin/quotarig"]
    result = quotarig.run(root / "share/quotarig/scenarios", "--tag", "memory", "--tag", "faults")
    assert set(result.get_by_name("status").values()) == {"passed"}, result.stdout + result.stderr


def test_installation_has_every_scenario(quotarig, prefix):
    source_listing = quotarig.invoke("run", "--list", SOURCE_DIR / "scenarios").stdout
    quotarig.command = [prefix / "bin/quotarig"]
    assert (
        quotarig.invoke("run", "--list", prefix / "share/quotarig/scenarios").stdout
        == source_listing
        != ""
    )


def test_tarball_needs_only_c_and_cpp_runtime_libraries_from_host(tarball):
    dependencies = re.findall(
        r"(\S+) => (\S+)", run_command("ldd", tarball / "bin/quotarig").stdout
    )
    host_libraries = {
        name.split(".")[0] for name, path in dependencies if not path.startswith(str(tarball))
    }
    assert host_libraries <= {"libc", "libm", "libgcc_s", "libstdc++"}
    assert len(host_libraries) < len(dependencies)


def run_ctest(build_directory):
    """Maps the name of each test to its CTest status."""
    stdout = run_command("ctest", "--test-dir", build_directory, check=False).stdout
    return dict(re.findall(r"Test +#\d+: (.*) \.+[ *]*(Passed|Failed|Skipped|Not Run)", stdout))


def configure_project(source_directory, prefix, *options, check=True):
    arguments = [
        "-S",
        source_directory,
        "-B",
        source_directory / "b",
        "-G",
        "Ninja",
        f"-DCMAKE_PREFIX_PATH={prefix}",
    ]
    return run_command("cmake", *arguments, *options, check=check)


def test_example_project_passes_and_detects_broken_interposer(quotarig, prefix):
    source_directory = quotarig.directory / "my project"
    shutil.copytree(prefix / "share/doc/quotarig/examples/toy-interposer", source_directory)
    with (source_directory / "limit_test.cc").open("a") as file:
        file.write("TEST(Limit, Skips) { GTEST_SKIP(); }\nTEST(Limit, DISABLED_Off) { FAIL(); }\n")
    configure_project(source_directory, prefix)
    run_command("cmake", "--build", source_directory / "b")
    limit_tests = ["limit[mib=512]", "limit[mib=4096]", "Limit.CountsEarlierBlocks"]
    other_tests = dict.fromkeys(["containers", "fork", "race", "Limit.GrantsAllOfIt"], "Passed")
    other_tests |= {"Limit.Skips": "Skipped", "Limit.DISABLED_Off": "Not Run"}
    assert run_ctest(source_directory / "b") == other_tests | dict.fromkeys(limit_tests, "Passed")

    toy_source = source_directory / "toy_interposer.c"
    toy_source.write_text(
        toy_source.read_text().replace("size > limit - used", "size + used > limit * 2")
    )
    run_command("cmake", "--build", source_directory / "b")
    outcomes = run_ctest(source_directory / "b")
    assert [outcomes[name] for name in limit_tests] == ["Failed"] * 3


def configure_minimal_project(quotarig, prefix, line, check=True):
    preamble = "cmake_minimum_required(VERSION 3.22)\nproject(p NONE)\nenable_testing()\n"
    (quotarig.directory / "CMakeLists.txt").write_text(
        f"{preamble}find_package(quotarig 0.1)\n{line}\n"
    )
    return configure_project(quotarig.directory, prefix, check=check)


def test_scenarios_with_special_names_are_discovered_at_ctest_time(quotarig, prefix):
    quotarig.write_file(format_pod(command=["true"]), "s/a.toml")
    configure_minimal_project(
        quotarig, prefix, "quotarig_add_scenarios(s PREFIX gpu. PROPERTIES TIMEOUT 77)"
    )
    names = ["a-fails", "[open", "-x y", "$(z)", "a;b"]
    for name in names:
        quotarig.write_file(format_pod(command=["false"]), f"s/{name}.toml")
    assert run_ctest(quotarig.directory / "b") == {"gpu.a": "Passed"} | {
        f"gpu.{n}": "Failed" for n in names
    }
    tests = json.loads(
        run_command("ctest", "--test-dir", quotarig.directory / "b", "--show-only=json-v1").stdout
    )
    assert all({"name": "TIMEOUT", "value": 77} in test["properties"] for test in tests["tests"])


def test_unreadable_scenario_becomes_failing_test(quotarig, prefix):
    quotarig.write_file("colour = 1\n")
    configure_minimal_project(quotarig, prefix, "quotarig_add_scenarios(s.toml)")
    result = run_command(
        "ctest", "--test-dir", quotarig.directory / "b", "--output-on-failure", check=False
    )
    assert result.returncode != 0
    assert "s.toml:2" in result.stdout


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        ("quotarig_add_scenarios()", "needs a scenario file"),
        ("quotarig_add_scenarios(. INTERPOSR toy)", "there is no"),
        ("quotarig_add_scenarios(. INTERPOSER ${unset})", "INTERPOSER needs a value"),
        ("quotarig_add_scenarios(. ARGS --shard 2/2)", "does not take --shard"),
        ("quotarig_add_scenarios(. ARGS --seed 2 --shard=2/2)", "does not take --shard"),
        ("quotarig_add_gtest(nothing)", "nothing is not a target"),
    ],
)
def test_invalid_cmake_function_arguments_are_rejected(quotarig, prefix, line, expected_message):
    result = configure_minimal_project(quotarig, prefix, line, check=False)
    assert result.returncode != 0
    assert expected_message in " ".join(result.stderr.split())


def complete_in_bash(prefix, line):
    script = """
        source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _quotarig; echo "${COMPREPLY[*]}"
    """
    file = prefix / "share/bash-completion/completions/quotarig"
    return run_command("bash", "-c", script, "bash", file, *line.split(" ")).stdout.split()


def complete_in_fish(prefix, line):
    file = prefix / "share/fish/vendor_completions.d/quotarig.fish"
    script = "source $argv[1]; complete --do-complete $argv[2]"
    env = {"PATH": f"{prefix}/bin:/usr/bin:/bin", "HOME": str(prefix.parent)}
    stdout = run_command("fish", "--no-config", "-c", script, file, line, env=env).stdout
    return [candidate.split("\t")[0] for candidate in stdout.splitlines()]


@pytest.mark.parametrize(
    ("shell", "complete"), [("bash", complete_in_bash), ("fish", complete_in_fish)]
)
def test_bash_and_fish_complete_commands_flags_and_values(prefix, shell, complete):
    if not shutil.which(shell):
        pytest.skip(f"there is no {shell}")
    assert complete(prefix, "quotarig exe") == ["exec"]
    assert complete(prefix, "quotarig run --know") == ["--known-failures"]
    assert complete(prefix, "quotarig exec --know") == []
    assert sorted(complete(prefix, "quotarig run --load ")) == ["audit", "preload"]
    assert complete(prefix, "quotarig completion z") == ["zsh"]


def test_flag_that_takes_a_path_completes_paths(quotarig):
    script = quotarig.invoke("completion", "zsh").stdout
    assert set(re.findall(r':(?:FILE|FOLDER|DIR|LIB):(.*?)"', script)) == {"_files"}


def test_zsh_completes_flags_and_values(prefix):
    if not shutil.which("zsh"):
        pytest.skip("there is no zsh")
    script = """
        compdef() { }; _arguments() { print -rl -- "$@" }
        source "$1"; words=(quotarig run --); CURRENT=3; _quotarig
    """
    file = prefix / "share/zsh/vendor-completions/_quotarig"
    candidates = run_command("zsh", "-fc", script, "zsh", file).stdout.splitlines()
    assert "--load=[How to load the interposer (audit)]: :(audit preload)" in candidates
    assert r"*--set=[Fix one value of a \[matrix\]]:NAME=VALUE: " in candidates


def test_version_matches_package_name(quotarig, tarball):
    name, version = quotarig.invoke("--version").stdout.split()
    assert tarball.name == f"{name}-{version}-linux-x86_64"
