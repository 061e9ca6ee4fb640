"""Measures the figures of docs/measurements/speed.md, and prints each beside its target."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

BENCHMARK_DIR = Path(__file__).resolve().parent
SOURCE_DIR = BENCHMARK_DIR.parents[2]


@dataclass
class Measurement:
    wall_s: float
    cpu_s: float  # of quotarig and all its pods
    simulated_s: float
    kernels: int


@dataclass
class QuotarigRunner:
    program: Path
    clock: str

    def make_command(self, scenario: Path) -> list[str]:
        return [str(self.program), "run", str(scenario), "--timeout=3600"]

    def run(self, scenario: Path) -> Measurement:
        with tempfile.NamedTemporaryFile() as report:
            command = [*self.make_command(scenario), "--json", report.name]
            start = time.perf_counter()
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            wall_s = time.perf_counter() - start
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode != 0:
                sys.exit(f"command failed: {' '.join(command)}")
            (result,) = json.loads(Path(report.name).read_text())["scenarios"]
        kernels = sum(pod["metrics"]["kernels"] for pod in result["pods"].values())
        cpu_s = usage.ru_utime + usage.ru_stime
        return Measurement(wall_s, cpu_s, result["elapsed_s"], kernels)

    def measure_median(self, run_count: int, scenario: Path) -> tuple[float, Measurement]:
        """Returns the median seconds of `run_count` runs, and the first run."""
        measurements = [self.run(scenario) for _ in range(run_count)]
        seconds = [run.cpu_s if self.clock == "cpu" else run.wall_s for run in measurements]
        return statistics.median(seconds), measurements[0]

    def measure_peak_mib(self, scenario: Path, seconds: int) -> float:
        """Returns the peak RSS of the largest process, in MiB.

        GNU time starts quotarig, which would otherwise inherit Python's peak RSS.
        """
        command = ["/usr/bin/time", "-f", "%M", *self.make_command(scenario), f"--set={seconds=}"]
        process = subprocess.run(command, capture_output=True, text=True, check=True)
        return int(process.stderr.split()[-1]) / 1024


def print_metric(label: str, value: str, target: str = "", is_met: bool = True) -> bool:
    verdict = f"{target:<15} {'met' if is_met else 'MISSED'}" if target else ""
    print(f"{label:<52} {value:>10}   {verdict}".rstrip(), flush=True)
    return is_met


def measure_decode(runner: QuotarigRunner, run_count: int) -> list[bool]:
    seconds, four_pods = runner.measure_median(run_count, BENCHMARK_DIR / "four-pods.toml")
    speed = four_pods.simulated_s / seconds
    four_pods_kernel_ns = 1e9 * seconds / four_pods.kernels
    seconds, many_pods = runner.measure_median(run_count, BENCHMARK_DIR / "many-pods.toml")
    many_pods_kernel_ns = 1e9 * seconds / many_pods.kernels
    ratio = many_pods_kernel_ns / four_pods_kernel_ns
    return [
        print_metric("4 pods at 25 %: times real time", f"{speed:.1f}", "at least 30", speed >= 30),
        print_metric("  for each kernel", f"{four_pods_kernel_ns:.0f} ns"),
        print_metric(
            "64 pods on 8 GPUs: times that for each kernel", f"{ratio:.2f}", "at most 2", ratio <= 2
        ),
        print_metric("  for each kernel", f"{many_pods_kernel_ns:.0f} ns"),
    ]


def measure_small(runner: QuotarigRunner, run_count: int) -> list[bool]:
    seconds, _ = runner.measure_median(
        10 * run_count, SOURCE_DIR / "scenarios/memory/refusal-at-the-limit.toml"
    )
    return [
        print_metric("A small scenario", f"{1e3 * seconds:.1f} ms", "under 20 ms", seconds < 0.02)
    ]


def measure_memory(runner: QuotarigRunner, _run_count: int) -> list[bool]:
    """Retaining every kernel, request or memory change would each add more than 4 MiB."""
    short_run_mib, long_run_mib = (
        runner.measure_peak_mib(BENCHMARK_DIR / "server.toml", seconds) for seconds in (50, 200)
    )
    growth = long_run_mib - short_run_mib
    return [
        print_metric(
            "Memory gained from 50 s to 200 s", f"{growth:.1f} MiB", "under 1 MiB", growth < 1
        ),
        print_metric("  at 200 s", f"{long_run_mib:.1f} MiB"),
    ]


def main() -> int:
    benchmarks = {"decode": measure_decode, "small": measure_small, "memory": measure_memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=SOURCE_DIR / "build/bin/quotarig")
    parser.add_argument("--only", choices=benchmarks, help="measure just this")
    parser.add_argument("--runs", type=int, default=3, help="to take the median of (3)")
    parser.add_argument(
        "--clock", choices=["wall", "cpu"], default="wall", help="cpu is for a busy machine"
    )
    options = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    runner = QuotarigRunner(options.program, options.clock)
    selected = [benchmarks[options.only]] if options.only else list(benchmarks.values())
    verdicts = [is_met for measure in selected for is_met in measure(runner, options.runs)]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
