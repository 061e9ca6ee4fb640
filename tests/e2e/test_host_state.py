"""A pod does not observe the host's clock, entropy or storage, or the run is `unrepeatable`."""

import fcntl
import os
import py_compile
import select
import signal
from pathlib import Path

import pytest
from conftest import PROGRAMS_DIR, PYTHON, SCRIPTS_DIR

START_TIME = 1_767_225_600
RUN_COUNT = int(os.environ.get("QUOTARIG_REPEATS", "10"))


def run_command(quotarig, *arguments):
    """Returns the output of a pod that succeeds and uses nothing unrepeatable."""
    result = quotarig.exec(*arguments)
    assert result.returncode == 0, result.stderr
    assert [cause for cause in result.scenario["unrepeatable"] if "ASLR" not in cause] == []
    return result.stdout


@pytest.mark.parametrize(
    "command",
    [
        "head -c 16 /dev/urandom",
        "head -c 16 </dev/random",
        "cd /dev; ln -s $PWD/urandom /tmp/link; cat /tmp/link | head -c 16",
        "dd if=/dev/urandom bs=3M count=1 status=none | tail -c +3145713",
        "cat /proc/sys/kernel/random/uuid",
        f"""{PYTHON} -c 'import os; os.write(1, os.pread(0, 16, 0))' </dev/urandom""",
        f"""{PYTHON} -c 'import os; a = bytearray(8); b = bytearray(8); os.readv(0, [a, b]); \
os.write(1, a + b)' </dev/urandom""",
    ],
)
def test_random_bytes_follow_the_seed(quotarig, containment, command):
    first, same_seed, other_seed = (
        run_command(
            quotarig, containment, "--seed", seed, "--", "sh", "-c", f"({command}) | od -An -tx1"
        )
        for seed in (1, 1, 2)
    )
    assert len(first.split()) >= 16
    assert first == same_seed != other_seed


def test_processor_counter_and_random_numbers_are_virtual(quotarig, containment):
    first, same_seed, other_seed = (
        run_command(
            quotarig, containment, "--seed", seed, "--", PROGRAMS_DIR / "host_instructions"
        ).split()
        for seed in (1, 1, 2)
    )
    assert first[:2] == ["sleep", "2000"]
    assert first == same_seed
    assert (first[2] != other_seed[2], first[3] != other_seed[3]) == (True, True)


def test_start_times_follow_the_virtual_clock(quotarig, containment):
    read_start = "cut -d' ' -f22 /proc/self/stat"
    script = f"{read_start}; sleep 100; {read_start}; cut -d' ' -f22 /proc/$$/stat /proc/1/stat"
    output = run_command(quotarig, containment, "--", "sh", "-c", script)
    assert output.split() == ["100000", "110000", "100000", "100000"]


@pytest.mark.parametrize("case", ["proc_files", "resource_usage", "file_times"])
def test_kernel_interfaces_report_virtual_time(quotarig, containment, case):
    assert (
        run_command(quotarig, containment, "--", PYTHON, SCRIPTS_DIR / "virtual_state.py", case)
        == "ok\n"
    )


def test_existing_files_are_older_than_what_a_pod_writes(quotarig, containment):
    """This ordering lets make rebuild exactly the targets whose inputs changed."""
    for index, name in enumerate(["first", "second"]):
        (quotarig.directory / name).touch()
        os.utime(quotarig.directory / name, ns=(0, (START_TIME + 1000) * 10**9 + index * 10**6))
    script = "echo >/tmp/new; test second -nt first && test /tmp/new -nt second"
    run_command(quotarig, containment, "--", "bash", "-c", script)


def test_cached_python_bytecode_stays_valid(quotarig):
    module = quotarig.directory / "module.py"
    module.write_text("")
    os.utime(module, (0, START_TIME + 1000))
    cache = Path(py_compile.compile(module))
    expected = cache.read_bytes()
    run_command(quotarig, "--", PYTHON, "-c", "import module")
    assert cache.read_bytes() == expected


def test_bytecode_of_earlier_run_is_invalidated(quotarig):
    for value in (1, 2):
        script = f"open('m.py', 'w').write('VALUE = {value}'); import m; print(m.VALUE)"
        assert run_command(quotarig, "--", PYTHON, "-c", script) == f"{value}\n"


@pytest.mark.parametrize("path", ["/proc//self/fd/3", "/dev/fd/3", "/tmp/../proc/self/fd/3"])
def test_opening_a_fifo_lets_its_writer_run(quotarig, path):
    writer = "(: >/tmp/f; sleep 1; echo text >/tmp/f) &"
    script = f"mkfifo /tmp/f; {writer} exec 3</tmp/f; sleep 0.5; cat {path}"
    assert run_command(quotarig, "--", "sh", "-c", script) == "text\n"


def test_files_keep_their_real_times_on_the_host(quotarig):
    old_file = quotarig.directory / "old"
    old_file.touch()
    os.utime(old_file, (1000, 2000))
    output = run_command(quotarig, "--", "sh", "-c", "sleep 5; echo >new; stat -c %Y old new")
    assert output.split() == ["2000", str(START_TIME + 5)]
    assert (quotarig.directory / "new").stat().st_mtime >= old_file.stat().st_ctime


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("open('/proc/vmstat').read()", "/proc/vmstat"),
        ("open('/proc/sys/fs/file-nr').read()", "/proc/sys/fs"),
        ("from socket import *; socket().getsockopt(IPPROTO_TCP, TCP_INFO)", "TCP_INFO"),
        ("import os; os.dup2(0, 1010)", "descriptor"),
        ("open('/proc/self/statm').read()", "statm"),
        ("import signal; signal.setitimer(signal.ITIMER_PROF, 100)", "CPU-time timer"),
        ("import os; [os.open('/dev/null', 0) for _ in range(1010)]", "descriptor"),
        ("import os; os.openpty()", "pseudo-terminal"),
        (
            "from socket import *; socket().setsockopt(SOL_SOCKET, SO_RCVTIMEO, b'1' + bytes(15))",
            "SO_RCVTIMEO",
        ),
    ],
)
def test_use_of_host_state_is_reported_as_unrepeatable(quotarig, containment, script, cause):
    result = quotarig.exec(containment, "--", PYTHON, "-c", script)
    assert result.returncode == 0, result.stderr
    assert sum(cause in entry for entry in result.scenario["unrepeatable"]) == 1


def evict_from_page_cache(*paths):
    for path in paths:
        with open(path, "rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@pytest.fixture
def data_file(quotarig):
    path = quotarig.directory / "data"
    path.write_bytes(bytes(8 << 20))
    return path


def run_readers(quotarig, *arguments):
    result = quotarig.exec("--", PROGRAMS_DIR / "cold_files", *arguments)
    assert result.returncode == 0, result.stderr
    return result.scenario["digest"], result.stdout


def test_cold_page_cache_does_not_change_result(quotarig, data_file):
    expected = run_readers(quotarig, data_file)
    for _ in range(RUN_COUNT):
        evict_from_page_cache(data_file, PROGRAMS_DIR / "cold_files")
        assert run_readers(quotarig, data_file) == expected


def get_descendant_cpu_seconds(pid):
    """The CPU time of the busiest of `pid`'s descendants."""
    times = [0]
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        user, system = Path(f"/proc/{child}/stat").read_text().rsplit(") ")[-1].split()[11:13]
        times += [(int(user) + int(system)) / 100, get_descendant_cpu_seconds(child)]
    return max(times)


def test_paging_in_memory_takes_no_virtual_time(quotarig, data_file):
    def run_with_paging(cpu_seconds):
        data_file.write_bytes(bytes(8 << 20) if cpu_seconds else b"\1" + bytes((8 << 20) - 1))
        command = [PROGRAMS_DIR / "cold_files", data_file, "page-in"]
        process = quotarig.start("exec", "--json", "report.json", "--", *command)
        while cpu_seconds and get_descendant_cpu_seconds(process.pid) < cpu_seconds:
            assert select.select([process.stdout], [], [], 0.05)[0] == []
        with open(data_file, "r+b") as file:
            file.write(b"\1")
        result = quotarig.wait(process)
        return result.stdout, result.scenario["digest"], result.scenario["unrepeatable"]

    # A thread that only computes is preempted after 2 s.
    assert run_with_paging(2.5) == run_with_paging(0)


def test_interruptible_wait_for_a_file_takes_no_virtual_time(quotarig, containment, data_file):
    """The test's file lease blocks `open`, as a slow FUSE server would."""
    command = [
        "exec",
        containment,
        "--",
        "sh",
        "-c",
        "(sleep 1; echo late) & echo first 3<data; wait",
    ]
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO])
    with open(data_file, "rb") as file:
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        process = quotarig.start(*command)
        assert signal.sigtimedwait([signal.SIGIO], 60) is not None
        select.select([process.stdout], [], [], 0.2)
    signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)
    assert quotarig.wait(process).stdout == "first\nlate\n"
