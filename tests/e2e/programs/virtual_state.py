"""Checks, in a pod, the times that the kernel reports. usage: virtual_state.py CASE"""

import mmap
import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path


def read_stat_field(path, number):
    return Path(path).read_text().rsplit(") ")[-1].split()[number - 3]


def poll_clock(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def fork_child(function):
    pid = os.fork()
    if pid == 0:
        function()
        os._exit(0)
    return pid


def check_proc_files():
    with open("/proc/uptime", "rb", buffering=0) as uptime:
        assert uptime.read(3) + uptime.read(100) + uptime.read(100) == b"1000.00 1000.00\n"
        time.sleep(100_000)
        assert uptime.read(100) == b""
        uptime.seek(0)
        assert uptime.read() == b"101000.00 101000.00\n"
        time.sleep(1.5)
        assert os.pread(uptime.fileno(), 9, 0) == b"101001.50"
    assert f"btime {round(time.time() - time.monotonic())}\n" in Path("/proc/stat").read_text()
    assert os.getloadavg() == (0, 0, 0)
    memory = dict(line.split()[:2] for line in Path("/proc/meminfo").read_text().splitlines())
    assert memory["MemAvailable:"] == memory["MemTotal:"] != memory["Cached:"] == "0"

    thread = threading.Thread(target=time.sleep, args=[5])
    thread.start()
    child = fork_child(lambda: poll_clock(0.305))
    time.sleep(2)
    thread_stat = f"/proc/self/task/{thread.native_id}/stat"
    assert [read_stat_field(thread_stat, number) for number in (3, 22)] == ["S", "10100150"]
    zombie_fields = [read_stat_field(f"/proc/{child}/stat", number) for number in (3, 14, 22)]
    assert zombie_fields == ["Z", "30", "10100150"], zombie_fields
    assert [read_stat_field("/proc/self/stat", number) for number in (3, 22)] == ["R", "100000"]
    assert "State:\tZ (zombie)\n" in Path(f"/proc/{child}/status").read_text()
    assert "\nvoluntary_ctxt_switches:\t0\n" in Path("/proc/self/status").read_text()


def check_resource_usage():
    start = os.times()
    sum(range(2_000_000))
    poll_clock(0.205)
    time.sleep(10)
    usage = resource.getrusage(resource.RUSAGE_SELF)
    assert abs(usage.ru_utime - time.process_time()) < 0.001 < usage.ru_utime - 0.2
    assert not any(usage[1:])

    child_usage = os.wait4(fork_child(lambda: poll_clock(0.1)), 0)[2]
    os.waitid(os.P_PID, fork_child(lambda: poll_clock(0.2)), os.WEXITED)
    assert round(child_usage.ru_utime, 2) == 0.1
    assert round(resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime, 2) == 0.3
    end = os.times()
    assert (end.user, end.system, end.children_user) == (0.2, 0, 0.3)
    assert round(end.elapsed - start.elapsed, 1) == 10.5


def expect_changes(action, **expected_fields):
    """After a second, `action` sets the named times of each path to now, and no others."""

    def get_times(name):
        status = os.lstat(name) if os.path.lexists(name) else None
        return {field: status and int(getattr(status, f"st_{field}time")) for field in "amc"}

    time.sleep(1)
    expected = {name: get_times(name) for name in expected_fields}
    action()
    for name, fields in expected_fields.items():
        expected[name].update(dict.fromkeys(fields, int(time.time())))
    actual = {name: get_times(name) for name in expected_fields}
    assert actual == expected, (action, actual, expected)


def check_file_times():
    os.chdir(tempfile.mkdtemp(dir="/tmp"))
    assert os.stat("/dev/shm").st_mtime == int(time.time()) - 1
    expect_changes(lambda: os.mkdir("d"), d="amc")
    expect_changes(lambda: Path("d/x").touch(), d="mc")
    expect_changes(lambda: Path("f").write_text("1234"), f="amc")
    expect_changes(lambda: Path("f").read_text(), f="")
    expect_changes(lambda: open("f", "a").close(), f="")
    expect_changes(lambda: os.symlink(os.path.abspath("f"), "s"), s="amc", f="")
    fd = os.open("f", os.O_RDWR)
    for modify in (
        lambda: os.write(fd, b"1"),
        lambda: os.pwrite(fd, b"1", 2),
        lambda: os.writev(fd, [b"1"]),
        lambda: os.ftruncate(fd, 10),
        lambda: os.posix_fallocate(fd, 0, 100),
        lambda: os.sendfile(fd, os.open(sys.executable, os.O_RDONLY), 0, 10),
        lambda: mmap.mmap(fd, 4).write(b"1"),
        lambda: os.truncate("s", 5),
        lambda: open("s", "w").close(),
    ):
        expect_changes(modify, f="mc", s="")
    os.truncate("f", 4)
    mapping = mmap.mmap(fd, 4)
    expect_changes(lambda: (mapping.write(b"1"), mapping.flush()), f="mc")
    expect_changes(lambda: os.chmod("s", 0o600), f="c", s="")
    expect_changes(lambda: os.fchmod(fd, 0o640), f="c")
    expect_changes(lambda: os.utime("f"), f="amc")
    expect_changes(lambda: os.link("f", "d/y"), f="c", d="mc")
    expect_changes(lambda: os.rename("d/y", "d/x"), f="c", d="mc")
    expect_changes(lambda: os.unlink("d/x"), f="c", d="mc")

    os.utime("f", ns=(5, 7_000_000_001))
    assert (os.fstat(fd).st_atime_ns, os.fstat(fd).st_mtime_ns) == (5, 7_000_000_001)
    assert subprocess.check_output(["stat", "-c", "%Y %Z", "f"], text=True).split() == [
        "7",
        str(int(time.time())),
    ]
    # Python's import system notices a new module by its directory's time.
    directory_times = set()
    for name in "abc":
        Path("d", name).touch()
        directory_times.add(os.stat("d").st_mtime)
    assert len(directory_times) == 3


globals()[f"check_{sys.argv[1]}"]()
print("ok")
