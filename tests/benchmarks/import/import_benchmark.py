"""Generates large traces, and prints the time and memory needed to import and run each."""

import argparse
import json
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

# These have the length of real templated kernel names.
KERNEL_NAMES = [f"void at::native::kernel_{i}<{'float, ' * (i % 40)}int>(int*)" for i in range(200)]


def generate_dispatches() -> Iterator[tuple[str, int, int]]:
    """Yields each dispatch's name, start and duration, in nanoseconds.

    One in 10 follows a short gap, and one in 500 a long gap.
    """
    rng = random.Random(1)
    now = 1_767_225_600_123_456_789
    while True:
        now += rng.choices([0, 20_000, 500_000], [449, 50, 1])[0]
        duration = rng.randrange(2_000, 100_000)
        yield rng.choice(KERNEL_NAMES), now, duration
        now += duration


def generate_torch_rows(host_event_count: int) -> Iterator[str]:
    for index, (name, start, duration) in enumerate(generate_dispatches()):
        timing = f'"ts": {start // 1000}.{start % 1000:03}, "dur": {duration / 1000}'
        host_event = (
            f'{{"ph": "X", "cat": "cpu_op", "name": "aten::mm", "pid": 1, "tid": 1, {timing},\n'
            f' "args": {{"External id": {index}, "Input Dims": [[32, 4096], [4096, 4096]]}}}},\n'
        )
        yield host_event * host_event_count + (
            f'{{"ph": "X", "cat": "kernel", "name": "{name}", "pid": 2, "tid": 0, {timing},\n'
            f' "args": {{"device": 2, "stream": 0, "correlation": {index}, '
            f'"grid": [{1 + duration % 5000}, 1, 1], "block": [256, 1, 1]}}}},\n'
        )


def generate_csv_rows() -> Iterator[str]:
    """Uses short names, to maximize the kernel count for a given file size."""
    for index, (name, start, duration) in enumerate(generate_dispatches()):
        yield f'{index},1,1,"{name[17:27]}",{start},{start + duration},256,{256 * duration}\n'


CSV_HEADER = (
    "Dispatch_Id,Agent_Id,Queue_Id,Kernel_Name,Start_Timestamp,End_Timestamp,"
    "Workgroup_Size,Grid_Size\n"
)


def write_trace(path: Path, size: int, header: str, rows: Iterator[str], footer: str) -> int:
    """Writes `rows` until the file reaches `size` characters. Returns the kernel count."""
    with path.open("w") as file:
        written_size = file.write(header)
        count = 0
        while written_size < size:
            written_size += file.write(next(rows))
            count += 1
        file.write(footer)
    return count


def measure_command(*command: str | Path) -> str:
    start = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{command} failed")
    wall = time.monotonic() - start
    cpu = usage.ru_utime + usage.ru_stime
    return f"{wall:.1f} s ({cpu:.1f} s of CPU), {usage.ru_maxrss * 1024 / 1e6:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("quotarig", type=Path)
    parser.add_argument("--megabytes", type=int, default=150)
    options = parser.parse_args()
    cases = {
        "JSON, mostly CPU events": ('{"traceEvents": [\n', generate_torch_rows(100), "{}]}"),
        "JSON, all kernels": ('{"traceEvents": [\n', generate_torch_rows(0), "{}]}"),
        "CSV, short names": (CSV_HEADER, generate_csv_rows(), ""),
    }
    with tempfile.TemporaryDirectory() as directory:
        trace, scenario, results = (Path(directory, name) for name in ("trace", "t.toml", "r.json"))
        for title, parts in cases.items():
            count = write_trace(trace, options.megabytes * 10**6, *parts)
            print(f"{title}: {count:,} kernels")
            print("  import:", measure_command(options.quotarig, "import", trace, "-o", scenario))
            print(
                "  run:   ", measure_command(options.quotarig, "run", scenario, "--json", results)
            )
            (result,) = json.loads(results.read_text())["scenarios"]
            if result["pods"]["t"]["metrics"]["kernels"] != count:
                raise SystemExit(f"the imported scenario did not run the trace's {count} kernels")


if __name__ == "__main__":
    main()
