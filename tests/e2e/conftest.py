"""Fixtures that run the built `quotarig` and check that it leaks no process or temporary file."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

SOURCE_DIR = Path(__file__).resolve().parents[2]
BUILD_DIR = Path(os.environ.get("QUOTARIG_BUILD", SOURCE_DIR / "build"))
SCENARIOS_DIR = SOURCE_DIR / "scenarios"
PROGRAMS_DIR = BUILD_DIR / "tests/e2e"
SCRIPTS_DIR = Path(__file__).parent / "programs"
CODE_OBJECT = PROGRAMS_DIR / "kernels.co"
TOY_INTERPOSER = BUILD_DIR / "examples/libtoy-interposer.so"
PYTHON = sys.executable
FIRST_FIT_COMMAND = shlex.join([PYTHON, str(SOURCE_DIR / "examples/first_fit_allocator.py")])

DEFAULT_LIMITS = 'limits = { "amd.com/gpu" = 1, "amd.com/gpumem" = 1024, "amd.com/gpucores" = 25 }'


def format_pod(name="p", command=None, steps=None, extra=""):
    """Returns a `[[pod]]` table in TOML with DEFAULT_LIMITS and the `extra` lines."""
    text = f"[[pod]]\nname = {json.dumps(name, ensure_ascii=False)}\n{DEFAULT_LIMITS}\n{extra}\n"
    if command:
        arguments = json.dumps([str(argument) for argument in command], ensure_ascii=False)
        text += f"[[pod.process]]\ncommand = {arguments}\n"
    if steps:
        text += f"[[pod.process]]\nsteps = [{steps}]\n"
    return text


def format_expect(metric, condition, subject="p"):
    """Returns an `[[expect]]` table in TOML for the pod `subject`."""
    return f'[[expect]]\npod = "{subject}"\nmetric = "{metric}"\n{condition}\n'


def wrap_survey_program(directory, script):
    """Returns the path of a copy of quotarig whose quotarig-survey is the shell `script`.

    The script can run the real quotarig-survey as $REAL.
    """
    prefix = directory / "prefix"
    (prefix / "lib/quotarig").mkdir(parents=True)
    for path in (BUILD_DIR / "lib/quotarig").iterdir():
        (prefix / "lib/quotarig" / path.name).symlink_to(path)
    survey = prefix / "lib/quotarig/quotarig-survey"
    real_program = survey.resolve()
    survey.unlink()
    survey.write_text(f'#!/bin/sh\nREAL="{real_program}"\n{script}\n')
    survey.chmod(0o755)
    (prefix / "bin").mkdir()
    return shutil.copy(BUILD_DIR / "bin/quotarig", prefix / "bin")


@dataclass
class CommandResult:
    """The result of a command. `scenarios` is from its report.json, and empty if there is none."""

    returncode: int
    stdout: str
    stderr: str
    scenarios: list

    @property
    def scenario(self):
        """The result of the only scenario."""
        (scenario,) = self.scenarios
        return scenario

    def get_by_name(self, field):
        """Maps each scenario's name to the `field` of its result."""
        return {scenario["name"]: scenario[field] for scenario in self.scenarios}


class QuotarigRunner:
    """Runs `command` in `directory`, with a minimal environment and a private TMPDIR."""

    def __init__(self, directory):
        self.directory = directory
        self.temp_directory = directory / "scratch"
        self.temp_directory.mkdir()
        self.command = [BUILD_DIR / "bin/quotarig"]
        self.popen_options = {}
        self.env = {"PATH": "/usr/bin:/bin", "TMPDIR": str(self.temp_directory)}

    def write_file(self, text, name="s.toml"):
        """Writes the file `name` and returns `name`. A `str` is prefixed with `format = 1`."""
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else f"format = 1\n{text}".encode())
        return name

    def start(self, *arguments, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        defaults = {"cwd": self.directory, "env": self.env, "encoding": "utf-8", **pipes}
        command = [str(argument) for argument in (*self.command, *arguments)]
        return subprocess.Popen(command, **{**defaults, **self.popen_options, **options})

    def wait(self, process, stdin=""):
        """Waits for `process` to exit, asserts that it leaked nothing, and consumes report.json."""
        stdout, stderr = process.communicate(stdin)
        assert self.list_leftover_processes() == []
        assert list(self.temp_directory.iterdir()) == []
        report = self.directory / "report.json"
        scenarios = json.loads(report.read_text())["scenarios"] if report.exists() else []
        report.unlink(missing_ok=True)
        return CommandResult(process.returncode, stdout, stderr, scenarios)

    def invoke(self, *arguments, stdin="", **options):
        return self.wait(self.start(*arguments, **options), stdin)

    def run(self, *arguments):
        """Runs `quotarig run` with a JSON report."""
        return self.invoke("run", "--json", "report.json", *arguments)

    def run_scenario(self, text, *arguments):
        """Writes the TOML `text` to s.toml and runs it."""
        return self.run(self.write_file(text), *arguments)

    def exec(self, *arguments, **options):
        """Runs `quotarig exec` with a JSON report."""
        return self.invoke("exec", "--json", self.directory / "report.json", *arguments, **options)

    def list_leftover_processes(self):
        """Returns the command lines of the processes whose cwd is under `directory`."""
        command_lines = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if os.readlink(process / "cwd").startswith(str(self.directory)):
                    command_lines.append((process / "cmdline").read_text())
            except OSError:
                continue
        return command_lines


@pytest.fixture
def quotarig():
    with tempfile.TemporaryDirectory(prefix="e2e-") as directory:
        yield QuotarigRunner(Path(directory).resolve())


@pytest.fixture(params=["auto", "paths"])
def containment(request):
    return f"--containment={request.param}"


@pytest.fixture
def amd_hip():
    """The path of AMD's own libamdhip64."""
    return os.environ.get("QUOTARIG_AMD_HIP") or pytest.skip("QUOTARIG_AMD_HIP is not set")
