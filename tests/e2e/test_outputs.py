"""No output file replaces an input, and a failed write leaves the previous output intact."""

import fcntl
import json
import os
import resource
import shutil
import signal
import stat
import subprocess

import pytest
from conftest import PYTHON, SCENARIOS_DIR, SOURCE_DIR, TOY_INTERPOSER, format_pod

IDLE_POD = format_pod(steps='{ sleep = "1s" }', extra='compute = "time"')
MANIFEST = SCENARIOS_DIR / "scheduling/serving.yaml"
TRACE = json.dumps([{"cat": "kernel", "name": "a", "ts": 0, "dur": 5}])
NOBODY_UID = 65534


@pytest.fixture
def inputs(quotarig):
    """Writes a file of each kind that a command can read."""
    shutil.copy(MANIFEST, quotarig.directory / "pods.yaml")
    shutil.copy(TOY_INTERPOSER, quotarig.directory / "library.so")
    shutil.copy(SOURCE_DIR / "examples/first_fit_allocator.py", quotarig.directory / "allocator.py")
    (quotarig.directory / "bin").mkdir()
    for name in ("program", "bin/on-path", "script.py"):
        quotarig.write_file(b"#!/bin/sh\n", name)
        (quotarig.directory / name).chmod(0o755)
    quotarig.env["PATH"] += f":{quotarig.directory}/bin"
    quotarig.write_file('[kernel.k]\ntime = "1ms"', "kernels.inc")
    quotarig.write_file('base = "mi300x"', "base.toml")
    quotarig.write_file('base = "base.toml"', "card.toml")
    quotarig.write_file('[[node]]\nmodel = "card.toml"', "config")
    quotarig.write_file("", "known")
    quotarig.write_file('[[pod]]\nmanifest = "pods.yaml"', "manifest.toml")
    commands = [["./program"], ["on-path"], ["sh", "-c", "python3 script.py"]]
    pods = "".join(format_pod(f"p{index}", command) for index, command in enumerate(commands))
    quotarig.write_file(
        'include = ["kernels.inc"]\n[[node]]\nmodel = "card.toml"\n' + IDLE_POD + pods
    )
    quotarig.write_file(IDLE_POD, "idle.toml")
    assert quotarig.invoke("run", "idle.toml", "--json=results", "--record=record").returncode == 0


INPUTS = [
    ("run s.toml --json", "s.toml"),
    ("run s.toml --csv", "kernels.inc"),
    ("run s.toml --junit", "base.toml"),
    ("run s.toml --html", "program"),
    ("run s.toml --trace", "bin/on-path"),
    ("run s.toml --record", "script.py"),
    ("run manifest.toml --json", "pods.yaml"),
    ("run manifest.toml idle.toml --only=idle --json", "pods.yaml"),
    ("run idle.toml --known-failures=known --json", "known"),
    ("run idle.toml --interposer=library.so --json", "library.so"),
    ("run idle.toml --hip=library.so --json", "library.so"),
    ("run idle.toml --allocator=./allocator.py --json", "allocator.py"),
    ("explore s.toml --json", "kernels.inc"),
    ("explore idle.toml --known-failures=known --junit", "known"),
    ("bench s.toml --markdown", "kernels.inc"),
    ("bench s.toml --update --baseline", "s.toml"),
    ("bench idle.toml --interposer=x=library.so --plot", "library.so"),
    ("report results --json", "results"),
    ("replay record --record", "record"),
    ("replay record --model=card.toml --json", "base.toml"),
    ("calibrate --backend=sim --base=card.toml -o new.toml --record", "base.toml"),
    ("import results --force -o", "results"),
    ("import results --force -o", "library.so"),
    ("exec --config=config --json", "config"),
    ("exec --model=card.toml --html", "base.toml"),
    ("exec --trace", "script.py"),
]


@pytest.mark.usefixtures("inputs")
@pytest.mark.parametrize(("command", "name"), INPUTS)
def test_output_must_not_replace_an_input(quotarig, command, name):
    content = (quotarig.directory / name).read_bytes()
    (quotarig.directory / "symbolic").symlink_to(name)
    os.link(quotarig.directory / name, quotarig.directory / "hard")
    is_exec = command.startswith("exec")
    for output in (f"bin/../{name}", "symbolic", "hard"):
        program = ["--", "sh", "script.py"] if is_exec else []
        result = quotarig.invoke(*command.split(), output, *program)
        assert (result.returncode, result.stdout) == (125 if is_exec else 2, "")
        assert "must not replace" in result.stderr
        assert (quotarig.directory / name).read_bytes() == content


@pytest.mark.usefixtures("inputs")
def test_calibrated_profile_must_not_replace_an_indirect_base(quotarig):
    result = quotarig.invoke("calibrate", "--backend=sim", "--base=card.toml", "-o", "base.toml")
    assert result.returncode == 2
    assert "must not replace the input" in result.stderr


REPORT_FLAGS = ["--json", "--junit", "--csv", "--html", "--trace", "--record"]


@pytest.mark.parametrize("flag", REPORT_FLAGS)
def test_previous_report_that_pod_only_names_is_replaced(quotarig, flag):
    path = quotarig.write_file(
        format_pod(command=["echo", "writing out"], extra='env = { RUN_NAME = "out" }')
    )
    assert quotarig.invoke("run", path, flag, "out").returncode == 0
    inode = (quotarig.directory / "out").stat().st_ino
    result = quotarig.invoke("run", path, flag, "out")
    assert result.returncode == 0, result.stderr
    assert (quotarig.directory / "out").stat().st_ino != inode


@pytest.mark.parametrize("flag", REPORT_FLAGS)
def test_previous_report_that_pod_reads_is_kept(quotarig, flag):
    assert (
        quotarig.invoke("run", quotarig.write_file(IDLE_POD, "idle.toml"), flag, "out").returncode
        == 0
    )
    content = (quotarig.directory / "out").read_bytes()
    result = quotarig.invoke(
        "run", quotarig.write_file(format_pod(command=["cksum", "out"])), flag, "out"
    )
    assert (result.returncode, (quotarig.directory / "out").read_bytes()) == (3, content)
    assert "wrote out.new instead" in result.stderr
    assert (quotarig.directory / "out.new").stat().st_size > 0


@pytest.mark.parametrize(
    "arguments", [["-m", "app"], ["-c", "import app"], ["-c", "open('ap' + 'p.py').read()"]]
)
def test_file_that_a_program_reads_without_naming_it_is_kept(quotarig, arguments):
    quotarig.write_file(b"value = 1\n", "app.py")
    quotarig.write_file(b"other\n", "unrelated")
    quotarig.env.pop("PYTHONDONTWRITEBYTECODE", None)
    for _ in range(2):  # the second time, Python has cached the bytecode
        result = quotarig.invoke("exec", "--json=app.py", "--", PYTHON, *arguments)
        assert (result.returncode, (quotarig.directory / "app.py").read_text()) == (
            125,
            "value = 1\n",
        )
    assert quotarig.invoke("exec", "--json=unrelated", "--", PYTHON, *arguments).returncode == 0
    assert json.loads((quotarig.directory / "unrelated").read_text())["format"] == 1


def test_two_outputs_must_not_name_one_file(quotarig):
    path = quotarig.write_file(IDLE_POD)
    (quotarig.directory / "dangling").symlink_to("new")
    (quotarig.directory / "old").write_text("earlier")
    os.link(quotarig.directory / "old", quotarig.directory / "hard")
    for first, second in (("new", "dangling"), ("old", "hard"), ("/dev/stdout", "/dev/fd/1")):
        result = quotarig.invoke("run", path, "--json", first, "--csv", second)
        assert (result.returncode, result.stderr) == (
            2,
            "quotarig: --json and --csv must name different files\n",
        )
    assert quotarig.invoke("explore", path, "--json=new", "--out=new").returncode == 2


def test_reproducer_does_not_replace_an_input(quotarig):
    other = quotarig.write_file(IDLE_POD, "s-seed1.toml")
    path = quotarig.write_file(format_pod(steps='{ call = "hipMalloc", size = "2GiB" }'))
    result = quotarig.invoke("explore", path, other, "--seeds=1", "--interposer=none", "--out=.")
    assert result.returncode == 1
    assert (quotarig.directory / other).read_text() == f"format = 1\n{IDLE_POD}"
    assert "2GiB" in (quotarig.directory / "s_-seed1.toml").read_text()


def test_import_replaces_only_its_own_unedited_output(quotarig):
    quotarig.write_file(TRACE.encode(), "trace")
    output = quotarig.directory / "t.toml"
    output.touch()
    assert quotarig.invoke("import", "trace", "-o", output).returncode == 0
    assert quotarig.invoke("import", "trace", "-o", output, "--bound=memory").returncode == 0
    imported_text = output.read_text()
    for text in ("format = 1\n", imported_text.replace("5us", "6us"), imported_text + "# a note\n"):
        output.write_text(text)
        result = quotarig.invoke("import", "trace", "-o", output)
        assert (result.returncode, output.read_text()) == (2, text)
        assert "--force replaces it" in result.stderr
    assert (
        quotarig.invoke("import", "trace", "-o", output, "--bound=memory", "--force").returncode
        == 0
    )
    assert output.read_text() == imported_text
    assert quotarig.invoke("import", "trace", "-o", "trace", "--force").returncode == 2


# Atomic replacement -------------------------------------------------------------------------------


def list_temporary_outputs(quotarig):
    return list(quotarig.directory.glob(".quotarig-output-*"))


@pytest.fixture
def results_path(quotarig):
    assert quotarig.invoke("run", quotarig.write_file(IDLE_POD), "--json=results").returncode == 0
    return "results"


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


@pytest.mark.parametrize("flag", ["--json", "--junit", "--csv"])
def test_write_error_preserves_previous_report(quotarig, results_path, flag):
    (quotarig.directory / "out").write_text("earlier")
    # Python ignores SIGXFSZ, so that the write fails instead.
    options = {"preexec_fn": limit_file_size, "restore_signals": False}
    result = quotarig.invoke("report", results_path, flag, "out", **options)
    assert (result.returncode, result.stderr) == (3, "quotarig: cannot write out: File too large\n")
    assert (quotarig.directory / "out").read_text() == "earlier"
    assert list_temporary_outputs(quotarig) == []


def test_kill_preserves_previous_report_and_next_run_removes_temporary_file(quotarig, results_path):
    (quotarig.directory / "out").write_text("earlier")
    result = quotarig.invoke("report", results_path, "--json=out", preexec_fn=limit_file_size)
    assert result.returncode == -signal.SIGXFSZ
    assert (quotarig.directory / "out").read_text() == "earlier"
    (temporary,) = list_temporary_outputs(quotarig)
    with temporary.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # a running writer holds this lock
        assert quotarig.invoke("report", results_path, "--json=out").returncode == 0
        assert temporary.exists()
    assert quotarig.invoke("report", results_path, "--json=out").returncode == 0
    assert list_temporary_outputs(quotarig) == []


@pytest.mark.parametrize("flag", REPORT_FLAGS)
def test_output_replaces_symlink_target_atomically_and_keeps_mode(quotarig, flag):
    target = quotarig.directory / "target"
    target.write_text("earlier")
    target.chmod(0o640)
    (quotarig.directory / "link").symlink_to("target")
    with target.open() as previous_file:
        assert quotarig.invoke("run", quotarig.write_file(IDLE_POD), flag, "link").returncode == 0
        assert previous_file.read() == "earlier"
    assert (quotarig.directory / "link").is_symlink()
    assert target.stat().st_size > len("earlier")
    assert stat.S_IMODE(target.stat().st_mode) == 0o640


def test_file_in_a_read_only_directory_is_overwritten(quotarig, results_path):
    directory = quotarig.directory / "read-only"
    directory.mkdir()
    (directory / "out").write_text("x" * 100_000)
    directory.chmod(0o555)
    if os.geteuid() == 0:
        quotarig.command = ["setpriv", "--bounding-set=-dac_override", *quotarig.command]
    result = quotarig.invoke("report", results_path, "--json=read-only/out")
    directory.chmod(0o755)
    assert result.returncode == 0, result.stderr
    assert json.loads((directory / "out").read_text())["format"] == 1


def test_fifo_is_written_directly(quotarig, results_path):
    fifo = quotarig.directory / "fifo"
    os.mkfifo(fifo)
    process = quotarig.start("report", results_path, "--json", fifo)
    assert json.loads(fifo.read_text())["format"] == 1
    assert quotarig.wait(process).returncode == 0
    assert fifo.is_fifo()


@pytest.mark.parametrize("path", ["/dev/fd/1", "/proc/self/fd/1", "link", "/dev/stdout"])
def test_redirected_standard_output_is_appended_to(quotarig, results_path, path):
    (quotarig.directory / "link").symlink_to("/proc/self/fd/1")
    log = quotarig.directory / "log"
    log.write_text("earlier\n")
    with log.open("a") as file:
        assert quotarig.invoke("report", results_path, "--csv", path, stdout=file).returncode == 0
    assert log.read_text().startswith("earlier\npassed")
    assert "scenario,file,status" in log.read_text()


def test_standard_output_is_written_even_if_its_file_cannot_be_reopened(quotarig, results_path):
    log = quotarig.directory / "log"
    if os.geteuid() == 0:
        quotarig.command = ["setpriv", "--bounding-set=-dac_override", *quotarig.command]
    with log.open("w") as file:
        log.chmod(0o444)
        result = quotarig.invoke("report", results_path, "--csv=/dev/stdout", stdout=file)
    assert result.returncode == 0, result.stderr
    assert "scenario,file,status" in log.read_text()


def test_write_error_on_standard_output_fails(quotarig, results_path):
    with (quotarig.directory / "log").open("a") as file:
        file.write("x" * 100)
        file.flush()
        options = {"preexec_fn": limit_file_size, "restore_signals": False}
        result = quotarig.invoke("report", results_path, stdout=file, **options)
    assert result.returncode == 3
    assert "cannot write to standard output" in result.stderr


# Temporary directories ----------------------------------------------------------------------------


def run_once(quotarig, *prefix):
    command = [*prefix, *quotarig.command, "run", quotarig.write_file(IDLE_POD)]
    return subprocess.run(
        command, cwd=quotarig.directory, env=quotarig.env, capture_output=True, check=False
    )


def test_only_the_temporary_directory_of_a_killed_run_is_removed(quotarig):
    process = quotarig.start("exec", "--", "sh", "-c", "echo >/tmp/file; echo ready; read line")
    assert process.stdout.readline() == "ready\n"
    (directory,) = quotarig.temp_directory.iterdir()
    user_directory = quotarig.temp_directory / "quotarig-master"
    user_directory.mkdir()
    assert run_once(quotarig).returncode == 0
    run_once(quotarig, "unshare", "-Urpf", "--mount-proc")  # where the host allows it
    assert list(directory.glob("**/tmp/file")) != []
    process.kill()
    process.communicate()
    assert directory.exists()
    assert run_once(quotarig).returncode == 0
    assert list(quotarig.temp_directory.iterdir()) == [user_directory]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
@pytest.mark.parametrize("repeat_count", [1, 2])
def test_other_user_in_pod_can_open_its_files_but_not_list_parent_directory(quotarig, repeat_count):
    quotarig.directory.chmod(0o755)
    script = (
        f"import os; open('/tmp/file', 'w').close(); os.setuid({NOBODY_UID}); open('/tmp/file'); "
        f"roots = os.listdir('{quotarig.temp_directory}'); assert roots; "
        f"assert not any(os.access('{quotarig.temp_directory}/' + root, os.R_OK) for root in roots)"
    )
    scenario = format_pod(command=[PYTHON, "-c", script])
    result = quotarig.run_scenario(scenario, "--containment=paths", f"--repeat={repeat_count}")
    assert result.returncode == 0, result.stdout


def test_read_only_descriptor_is_rejected_before_the_run(quotarig, results_path):
    quotarig.command = ["sh", "-c", 'exec "$@" 3</dev/null', "sh", *quotarig.command]
    result = quotarig.invoke("report", results_path, "--json=/dev/fd/3")
    assert result.returncode == 2
    assert "--json /dev/fd/3: cannot write there" in result.stderr
