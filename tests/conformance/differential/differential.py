#!/usr/bin/env python3
"""Checks that a pod with a memory limit behaves like a pod on a smaller GPU.

Runs random call sequences twice: on two 1 GiB GPUs without an interposer, and on two large GPUs
with a limit of 1 GiB. All statuses and returned values must match, with these adjustments:

- The interposer charges managed memory at allocation, whereas a small GPU would leave it on the
  host, so the small-GPU run calls hipMalloc instead. Managed memory can also survive a device
  reset, and freeing it synchronizes every GPU. So the sequence frees it before a reset, and
  synchronizes both GPUs first.
- On a full GPU, AMD's HIP crashes or fails when it cannot allocate the kernel argument buffer of a
  stream or graph. An interposer may exempt those from the limit, so both runs put them on the host.
- The interposer may reject an allocation faster than the driver, and a pool releases a block only
  after its stream has reached the free. So each call is followed by a sleep that drains streams.

Flags that are not listed, such as --load, are passed to the limited run of quotarig.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from sequences import FREE_FUNCTIONS, LIMIT, MIB, SequenceGenerator

# The second model supports arrays; the first does not.
MODELS = ["mi300x", "rx7900xtx"]

SCENARIO = """format = 1

[[node]]
model = "{model}"
gpus = 2

[[pod]]
name = "p"
limits = {{ "amd.com/gpu" = 2, "amd.com/gpumem" = {mib} }}
env = {{ HIP_FORCE_DEV_KERNARG = "0", DEBUG_CLR_GRAPH_PACKET_CAPTURE = "0" }}

[[pod.process]]
steps = [
{steps}
]
"""


def format_toml(value):
    if isinstance(value, dict):
        pairs = (f"{key} = {format_toml(item)}" for key, item in value.items())
        return "{ " + ", ".join(pairs) + " }"
    return json.dumps(value)


def write_scenario(directory, seed, steps, is_small):
    model = MODELS[seed % len(MODELS)]
    if is_small:
        profile = f'format = 1\nbase = "{model}"\n[published]\nvram = {LIMIT}\n'
        model = f"{model}-small.toml"
        (directory / model).write_text(profile)
        steps = [{**s, "call": s["call"].replace("hipMallocManaged", "hipMalloc")} for s in steps]
    # With `expect`, execution continues after any status, and the results report that status.
    calls = (format_toml({**step, "expect": "hipSuccess"}) for step in steps)
    lines = "\n".join(f'  {call}, {{ sleep = "1ms" }},' for call in calls)
    path = directory / f"{'small' if is_small else 'limited'}-{seed}.toml"
    path.write_text(SCENARIO.format(model=model, mib=LIMIT // MIB, steps=lines))
    return path


def run_sequences(quotarig, directory, sequences, is_small, flags):
    """Returns each step's outcome by seed; None for a step that never finished."""
    files = [write_scenario(directory, seed, steps, is_small) for seed, steps in sequences.items()]
    report = directory / "report.json"
    command = [quotarig, "run", *files, "--json", report, *flags]
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode not in (0, 1):
        sys.exit(f"quotarig exited with {process.returncode}:\n{process.stdout}{process.stderr}")
    outcomes = {}
    for result in json.loads(report.read_text())["scenarios"]:
        checks = [check for check in result["checks"] if check["name"].startswith("p/main step ")]
        outcomes[int(result["name"].rpartition("-")[2])] = [check["value"] for check in checks]
    return outcomes


def find_first_difference(steps, small, limited):
    rows = zip(steps, small, limited, strict=True)
    for call_number, (step, expected, actual) in enumerate(rows, 1):
        if expected is None or actual != expected:
            return (
                f"call {call_number}, {format_toml(step)}\n"
                f"  on the small GPU:  {expected or 'never finished'}\n"
                f"  under the limit:   {actual or 'never finished'}"
            )
    return None


def compare_runs(arguments, flags, directory):
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    sequences = {seed: SequenceGenerator(seed, arguments.steps).steps for seed in seeds}
    hip = ["--hip", arguments.hip] if arguments.hip else []
    small_flags = [*hip, "--interposer", "none"]
    small = run_sequences(arguments.quotarig, directory, sequences, True, small_flags)
    limited = run_sequences(arguments.quotarig, directory, sequences, False, [*hip, *flags])

    mismatch_count = 0
    allocations = Counter()
    for seed, steps in sequences.items():
        if difference := find_first_difference(steps, small[seed], limited[seed]):
            print(f"seed {seed} differs at {difference}")
            mismatch_count += 1
        pairs = zip(steps, small[seed], strict=True)
        allocations.update(status for step, status in pairs if step["call"] in FREE_FUNCTIONS)
    granted, refused = allocations["hipSuccess"], allocations["hipErrorOutOfMemory"]
    print(
        f"{mismatch_count} of {len(seeds)} sequences differ; "
        f"{sum(map(len, sequences.values()))} calls, "
        f"{granted} allocations granted and {refused} refused"
    )
    if min(granted, refused) < allocations.total() / 5:
        sys.exit("inconclusive: fewer than 20% of the allocations were granted, or were refused")
    return mismatch_count == 0


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("quotarig", help="path of the quotarig executable")
    parser.add_argument("--seeds", type=int, default=20, help="number of sequences")
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--steps", type=int, default=300, help="number of steps per sequence")
    parser.add_argument("--hip", help="libamdhip64 to use instead of the fake HIP, in both runs")
    parser.add_argument("--keep", type=Path, help="directory in which to keep the scenario files")
    arguments, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory(prefix="differential-") as scratch:
        directory = arguments.keep or Path(scratch)
        directory.mkdir(parents=True, exist_ok=True)
        sys.exit(0 if compare_runs(arguments, flags, directory) else 1)


if __name__ == "__main__":
    main()
