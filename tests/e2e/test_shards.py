"""`--shard` splits a run, and `quotarig report` merges the results of the shards."""

import json
import os
import re
import subprocess

import pytest
from conftest import FIRST_FIT_COMMAND, SOURCE_DIR, format_expect, format_pod

SWEEP_SCENARIO = (
    "[matrix]\nsize = [1, 2, 3, 4, 5]\n"
    + format_pod()
    + format_expect("memory_mib", 'min = "${size}"')
)
PAUSE_EVENT = '[[event]]\nat = "0s"\npause = "p"\nfor = "1s"\n'  # unsupported with --real-time
SCENARIO_NAMES = ["bad", *(f"sweep[size={size}]" for size in range(1, 6))]


@pytest.fixture
def suite_quotarig(quotarig):
    quotarig.write_file(format_pod() + format_expect("cus", "equals = 1"), "suite/bad.toml")
    quotarig.write_file(SWEEP_SCENARIO, "suite/sweep.toml")
    return quotarig


def run_shard(quotarig, shard, *arguments, name=None):
    name = name or f"shard-{shard.replace('/', '-of-')}.json"
    quotarig.invoke("run", "suite", "--shard", shard, "--json", name, *arguments)
    return name


def edit_json(quotarig, name, change):
    document = json.loads((quotarig.directory / name).read_text())
    change(document)
    (quotarig.directory / name).write_text(json.dumps(document))


def make_slurm_environment(task_id, min_id, max_id, count):
    values = {"ID": task_id, "MIN": min_id, "MAX": max_id, "COUNT": count}
    return {f"SLURM_ARRAY_TASK_{name}": str(value) for name, value in values.items()}


@pytest.mark.parametrize("count", [1, 4, 8])
def test_merged_shards_equal_unsharded_run(suite_quotarig, count):
    def collect_reports(*arguments):
        files = {"--json": "all.json", "--junit": "all.xml", "--csv": "all.csv"}
        result = suite_quotarig.invoke(
            *arguments, *(f"{flag}={name}" for flag, name in files.items())
        )
        texts = [
            result.stdout,
            *((suite_quotarig.directory / name).read_text() for name in files.values()),
        ]
        wall_time = r'"wall_s": [^,]+|time="[^"]+"| in [\d.]+ \w+\)'
        return result.returncode, [re.sub(wall_time, "", text) for text in texts]

    unsharded = collect_reports("run", "suite")
    assert unsharded[0] == 1
    assert unsharded[1][0].endswith("5 passed, 1 failed\n")
    shards = [run_shard(suite_quotarig, f"{index}/{count}") for index in range(count, 0, -1)]
    assert collect_reports("report", *shards) == unsharded


def test_empty_shard_passes(suite_quotarig):
    result = suite_quotarig.run("suite", "--shard", "8/8")
    assert (result.returncode, result.scenarios) == (0, [])


@pytest.mark.parametrize(
    ("flag", "variables", "expected_indices"),
    [
        ("2/4", {}, [1, 5]),
        ("k8s/4", {"JOB_COMPLETION_INDEX": "0"}, [0, 4]),
        ("slurm", make_slurm_environment(0, 0, 2, 3), [0, 3]),
        ("slurm", make_slurm_environment(3, 1, 3, 3), [2, 5]),
        ("slurm", make_slurm_environment(15, 10, 20, 3), [1, 4]),
        ("slurm", make_slurm_environment(7, 7, 7, 1), range(6)),
        (None, {"JOB_COMPLETION_INDEX": "1", **make_slurm_environment(1, 0, 2, 3)}, range(6)),
    ],
)
def test_shard_flag_selects_scenarios(suite_quotarig, flag, variables, expected_indices):
    suite_quotarig.env.update(variables)
    result = suite_quotarig.invoke("run", "suite", "--list", *(["--shard", flag] if flag else []))
    assert result.stdout.split() == [SCENARIO_NAMES[index] for index in expected_indices]


@pytest.mark.parametrize(
    ("flag", "variables", "expected_message"),
    [
        *((flag, {}, "is not I/N") for flag in ("0/2", "3/2", "1/0", "2", "1/2/3", "k8s", "")),
        ("k8s/2", {}, "JOB_COMPLETION_INDEX is not set"),
        ("k8s/2", {"JOB_COMPLETION_INDEX": "2"}, "more than 2 completions"),
        ("k8s/2", {"JOB_COMPLETION_INDEX": "-1"}, "not an index"),
        ("slurm", {}, "SLURM_ARRAY_TASK_ID is not set"),
        ("slurm", make_slurm_environment(2, 1, 7, 3), "not evenly spaced"),
        ("slurm", make_slurm_environment(1, 1, 4, 3), "not evenly spaced"),
        ("slurm", make_slurm_environment(1, 1, 1, 0), "not evenly spaced"),
    ],
)
def test_invalid_shard_is_rejected(suite_quotarig, flag, variables, expected_message):
    suite_quotarig.env.update(variables)
    result = suite_quotarig.invoke("run", "suite", "--shard", flag)
    assert result.returncode == 2
    assert expected_message in result.stderr


def test_missing_shards_are_errors_in_every_report(suite_quotarig):
    shards = [run_shard(suite_quotarig, shard) for shard in ("2/6", "5/6")]
    result = suite_quotarig.invoke("report", *shards, "--json", "report.json", "--junit", "all.xml")
    assert result.returncode == 3
    assert result.get_by_name("status") == {
        SCENARIO_NAMES[1]: "passed",
        SCENARIO_NAMES[4]: "passed",
        "shard 1/6": "error",
        "shards 3 to 4 of 6": "error",
        "shard 6/6": "error",
    }
    assert (suite_quotarig.directory / "all.xml").read_text().count("<error ") == 3


def test_run_with_only_skipped_scenarios_does_not_pass(quotarig):
    quotarig.write_file(format_pod(steps='{ sleep = "1ms" }') + PAUSE_EVENT, "suite/a.toml")
    unsharded = quotarig.run("suite", "--real-time", "--record=record.json")
    assert (unsharded.returncode, unsharded.scenario["status"]) == (77, "skipped")
    assert "every scenario was skipped" in unsharded.stderr
    assert quotarig.invoke("replay", "record.json", "--real-time").returncode == 77
    assert quotarig.invoke("report", run_shard(quotarig, "1/1", "--real-time")).returncode == 77

    quotarig.write_file(format_pod(), "suite/b.toml")
    assert quotarig.run("suite", "--real-time").returncode == 0
    assert quotarig.run("suite", "--real-time", "--shard=1/2").returncode == 0


def test_interrupted_shard_is_an_error(quotarig):
    quotarig.write_file(format_pod(), "suite/a.toml")
    quotarig.write_file(format_pod(), "suite/b.toml")
    (quotarig.directory / "place").write_text(f"exec {FIRST_FIT_COMMAND}")
    first = run_shard(quotarig, "1/2", "--allocator", ". ./place")
    # The allocator's parent is its reaper, whose parent is a worker.
    kill_script = "kill -TERM $(cut -d' ' -f4 /proc/$PPID/stat); exec cat >/dev/null"
    (quotarig.directory / "place").write_text(kill_script)
    result = quotarig.invoke(
        "report", first, run_shard(quotarig, "2/2", "--allocator", ". ./place")
    )
    assert result.returncode == 3
    assert "interrupted with 1 of 1 scenarios unfinished" in result.stdout


@pytest.mark.parametrize(
    ("shard", "arguments", "expected_message"),
    [
        ("1/2", [], "are both shard 1/2"),
        ("2/3", [], "one is shard 1/2 and the other shard 2/3"),
        ("2/2", ["--seed", "2"], "--seed 1 and the other with --backend sim --seed 2"),
        ("2/2", ["--repeat", "2"], "--seed 1 --repeat 2"),
        ("2/2", ["--interposer", "none"], "--interposer none"),
        ("2/2", ["--allocator", FIRST_FIT_COMMAND], " first_fit_allocator.py"),
        ("2/2", ["--filter", "sweep"], "one selected 6 scenarios and the other 5"),
    ],
)
def test_shard_of_different_run_is_rejected(suite_quotarig, shard, arguments, expected_message):
    files = (
        run_shard(suite_quotarig, "1/2"),
        run_shard(suite_quotarig, shard, *arguments, name="other.json"),
    )
    result = suite_quotarig.invoke("report", *files, "--json", "report.json")
    assert (result.returncode, result.scenarios) == (2, [])
    assert expected_message in result.stderr


def test_shards_need_equal_known_failures_regardless_of_path(suite_quotarig):
    def run_with_known_failures(index, path):
        known_failures = suite_quotarig.write_file(
            '[[failure]]\nscenario = "bad"\nreason = "why"\n', path
        )
        return run_shard(suite_quotarig, f"{index}/2", "--known-failures", known_failures)

    assert (
        suite_quotarig.invoke(
            "report",
            run_with_known_failures(1, "here/k.toml"),
            run_with_known_failures(2, "there/k.toml"),
        ).stderr
        == ""
    )
    other = suite_quotarig.invoke(
        "report", run_with_known_failures(1, "k.toml"), run_shard(suite_quotarig, "2/2")
    )
    assert other.returncode == 2
    assert "--known-failures k.toml and the other" in other.stderr


def test_shard_with_different_scenario_names_is_rejected(suite_quotarig):
    first = run_shard(suite_quotarig, "1/2")
    (suite_quotarig.directory / "suite/bad.toml").rename(
        suite_quotarig.directory / "suite/bed.toml"
    )
    assert (
        "selected different scenarios"
        in suite_quotarig.invoke("report", first, run_shard(suite_quotarig, "2/2")).stderr
    )


def test_seed_shards_merge_to_most_severe_result(suite_quotarig):
    document = json.loads(
        (
            suite_quotarig.directory / run_shard(suite_quotarig, "1/1", "--filter", "sweep")
        ).read_text()
    )
    # Each row has the status and seed of shard 1, of shard 2, and of the merged result.
    rows = [
        (("passed", 1), ("failed", 8), ("failed", 8)),
        (("failed", 9), ("failed", 4), ("failed", 4)),
        (("failed", 3), ("error", 5), ("error", 5)),
        (("passed", 1), ("xfailed", 1), ("xfailed", 1)),
        (("passed", 1), ("passed", 1), ("passed", 1)),
    ]
    for index in (1, 2):
        document["shard"].update(index=index, count=2, splits="seeds")
        for result, row in zip(document["scenarios"], rows, strict=True):
            status, seed = row[index - 1]
            result.update(status=status, seed=seed, message=f"{index} seeds")
        (suite_quotarig.directory / f"{index}.json").write_text(json.dumps(document))
    results = suite_quotarig.invoke("report", "2.json", "1.json", "--json", "report.json").scenarios
    assert [(entry["status"], entry["seed"]) for entry in results] == [row[2] for row in rows]
    assert results[-1]["message"] == "1 seeds in shard 1/2, and others in 1 more"


def test_unsharded_results_are_concatenated(suite_quotarig):
    for name in ("bad", "sweep"):
        suite_quotarig.invoke("run", f"suite/{name}.toml", "--json", f"{name}.json")
    result = suite_quotarig.invoke("report", "bad.json", "sweep.json", "--json", "report.json")
    assert (result.returncode, list(result.get_by_name("status"))) == (1, SCENARIO_NAMES)
    assert (
        "both contain scenario bad"
        in suite_quotarig.invoke("report", "bad.json", "bad.json").stderr
    )
    assert (
        "only one of them"
        in suite_quotarig.invoke("report", "bad.json", run_shard(suite_quotarig, "1/1")).stderr
    )


@pytest.mark.parametrize(
    ("change", "expected_message"),
    [
        (lambda file: file.update(format=2), "format 2: this version of quotarig reads format 1"),
        (lambda file: file["scenarios"].pop(), "should have 6 of the 6 scenarios, but has 5"),
        (lambda file: file["shard"].update(count=0), "invalid shard label: shard 1/0"),
        (lambda file: file["scenarios"][2].update(seed=-1), "/scenarios/2/seed is not a whole"),
        (lambda file: file["scenarios"][0].pop("checks"), "/scenarios/0/checks is missing"),
    ],
)
def test_corrupt_results_file_is_rejected(suite_quotarig, change, expected_message):
    name = run_shard(suite_quotarig, "1/1")
    edit_json(suite_quotarig, name, change)
    result = suite_quotarig.invoke("report", name)
    assert result.returncode == 2
    assert result.stderr.startswith(f"quotarig: {name}: ")
    assert expected_message in result.stderr


def test_report_handles_piped_reencoded_truncated_and_missing_files(suite_quotarig):
    path = suite_quotarig.directory / run_shard(suite_quotarig, "1/1")
    text = path.read_text()
    assert "must not replace" in suite_quotarig.invoke("report", "--junit", path, path).stderr
    assert suite_quotarig.invoke("report", "/dev/stdin", stdin=text).returncode == 1
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    assert suite_quotarig.invoke("report", path).stdout.endswith("5 passed, 1 failed\n")
    path.write_text("\n".join(text.splitlines()[:20]))
    assert "at line 20" in suite_quotarig.invoke("report", path).stderr
    assert "gone.json: cannot read it" in suite_quotarig.invoke("report", "gone.json").stderr


def test_slurm_example_runs_all_shards(suite_quotarig):
    suite_quotarig.env["PATH"] = (
        f"{suite_quotarig.command[0].parent}{os.pathsep}{suite_quotarig.env['PATH']}"
    )
    for task_id in (1, 2):
        variables = {
            **suite_quotarig.env,
            **make_slurm_environment(task_id, 1, 2, 2),
            "SLURM_ARRAY_JOB_ID": "9",
        }
        script = SOURCE_DIR / "examples/sharding/slurm-array.sh"
        subprocess.run([script, "suite"], cwd=suite_quotarig.directory, env=variables, check=False)
    result = suite_quotarig.invoke("report", *suite_quotarig.directory.glob("results-9/*.json"))
    assert result.stdout.endswith("5 passed, 1 failed\n")
