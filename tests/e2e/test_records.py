"""`quotarig run --record`, `quotarig replay` and `quotarig compare`."""

import gzip
import json
import shlex
import shutil

import pytest
from conftest import (
    BUILD_DIR,
    FIRST_FIT_COMMAND,
    SOURCE_DIR,
    TOY_INTERPOSER,
    format_expect,
    format_pod,
)

RECORD_FORMAT_1 = SOURCE_DIR / "tests/e2e/data/record-format-1.json"
RESULTS_FORMAT_1 = SOURCE_DIR / "tests/e2e/data/results-format-1.json"
LIBRARY_DIR = BUILD_DIR / "lib/quotarig"

GPU_PROFILE = 'base = "mi300x"\n[fitted]\ncompute_watts = 900\n'
MANIFEST = b"""apiVersion: v1
kind: Pod
metadata: {name: from-yaml}
spec:
  containers:
  - name: main
    resources: {limits: {amd.com/gpu: 1, amd.com/gpumem: 2048, amd.com/gpucores: 10}}
"""
MULTI_FILE_SCENARIO = """include = ["../parts/kernels.toml"]
[matrix]
size = ["100MiB", "200MiB"]
gap = ["5ms", "7ms"]
[[node]]
model = "../parts/card.toml"
[sequence.request]
steps = [{ launch = "k", count = 2 }]
[[pod]]
manifest = "../parts/pod.yaml"
""" + format_pod(
    steps='{ call = "hipMalloc", size = "${size}" },\n'
    '{ play = "request", count = 10, every = "${gap}", arrival = "poisson" }'
)
# The second allocation, on line 9, fits only if the pod's limit is not enforced.
OVER_LIMIT_POD = format_pod(
    steps="""
{ call = "hipMalloc", size = "600MiB" },
{ call = "hipMalloc", size = "600MiB", expect = ["hipSuccess", "hipErrorOutOfMemory"] },
{ call = "hipMemGetInfo" },
"""
)
KERNEL_TABLE = '[kernel.k]\ntime = "1ms"\n'
BUSY_SCENARIO = KERNEL_TABLE + format_pod(steps='{ launch = "k", count = 100 }')


def run_and_record(quotarig, *arguments, destination="a.json"):
    result = quotarig.run(*arguments, "--record", destination)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def run_replay(quotarig, *arguments, **options):
    return quotarig.invoke(
        "replay", "--json", quotarig.directory / "report.json", *arguments, **options
    )


def edit_json(quotarig, change, source="a.json", destination="b.json"):
    """Applies `change` to the JSON in the file `source`. Writes and returns `destination`."""
    document = json.loads((quotarig.directory / source).read_text())
    change(document)
    (quotarig.directory / destination).write_text(json.dumps(document))
    return destination


def test_record_replays_to_same_digests_without_input_files(quotarig):
    quotarig.write_file(KERNEL_TABLE, "suite/parts/kernels.toml")
    quotarig.write_file(GPU_PROFILE, "suite/parts/card.toml")
    quotarig.write_file(MANIFEST, "suite/parts/pod.yaml")
    files = [
        quotarig.write_file(MULTI_FILE_SCENARIO, "suite/one/s.toml"),
        quotarig.write_file(BUSY_SCENARIO, "suite/two/s.toml"),
    ]
    quotarig.env["SOME_TOKEN"] = "not-for-others"
    recorded = run_and_record(quotarig, *files, "--set", "size=300MiB", "--seed", "7")
    assert len(set(recorded.get_by_name("digest").values())) == 3
    text = (quotarig.directory / "a.json").read_text()
    assert not any(
        private_text in text
        for private_text in ("not-for-others", str(quotarig.directory), str(BUILD_DIR))
    )

    shutil.rmtree(quotarig.directory / "suite")
    other_directory = quotarig.directory / "elsewhere"
    quotarig.write_file('[kernel.k]\ntime = "9ms"\n', "elsewhere/suite/parts/kernels.toml")
    rerun = run_replay(quotarig, "../a.json", "--record", "../b.json", cwd=other_directory)
    assert (rerun.returncode, rerun.stderr) == (0, "")
    assert rerun.get_by_name("digest") == recorded.get_by_name("digest")
    assert "3 of 3 have the recorded digest" in rerun.stdout
    assert (quotarig.directory / "b.json").read_text() == text

    comparison = quotarig.invoke("compare", "a.json", "b.json")
    assert (comparison.returncode, comparison.stdout.splitlines()[-1]) == (0, "3 agree, 0 differ")

    selected = rerun.scenarios[1]
    arguments = shlex.split(selected["repeat"])[2:]
    assert (
        run_replay(quotarig, *arguments, cwd=other_directory).scenario["digest"]
        == selected["digest"]
    )
    assert (
        run_replay(quotarig, "a.json", "--only", selected["name"], "--seed=8").scenario["digest"]
        != selected["digest"]
    )


def test_only_selected_scenarios_are_recorded(quotarig):
    quotarig.write_file(BUSY_SCENARIO + "[matrix]\nx = [1, 2]\n# not for sharing\n", "d/other.toml")
    quotarig.write_file(BUSY_SCENARIO + "[matrix]\ny = [1, 2]\n", "d/kept.toml")
    run_and_record(quotarig, "d", "--set", "x=3", "--filter", "y=2")
    assert "not for sharing" not in (quotarig.directory / "a.json").read_text()
    assert run_replay(quotarig, "a.json").scenario["name"] == "kept[y=2]"


def test_replay_uses_recorded_profile_unless_overridden(quotarig):
    def get_share(result):
        return result.scenario["pods"]["p"]["metrics"]["share"]

    recorded = run_and_record(quotarig, quotarig.write_file(BUSY_SCENARIO))
    quotarig.write_file(GPU_PROFILE, "card.toml")
    altered = quotarig.run_scenario('[[node]]\nmodel = "card.toml"\n' + BUSY_SCENARIO)
    assert get_share(altered) < 0.9 * get_share(recorded)
    assert get_share(run_replay(quotarig, "a.json", "--model", "card.toml")) == get_share(altered)

    def change_profile(document):
        document["texts"] = [text.replace("= 1700\n", "= 900\n") for text in document["texts"]]

    replayed_with_changed_profile = run_replay(quotarig, edit_json(quotarig, change_profile))
    assert get_share(replayed_with_changed_profile) == get_share(altered)
    assert "0 of 1 have the recorded digest" in replayed_with_changed_profile.stdout
    assert "differs from the recorded digest" in replayed_with_changed_profile.stderr


def test_record_includes_known_failures_and_flags(quotarig):
    quotarig.write_file('[[failure]]\nscenario = "s"\nreason = "why"\n', "known.toml")
    quotarig.write_file(OVER_LIMIT_POD + format_expect("memory_peak", 'max = "1GiB"'))
    run_and_record(quotarig, "s.toml", "--interposer", "none", "--known-failures", "known.toml")
    (quotarig.directory / "known.toml").unlink()
    assert run_replay(quotarig, "a.json").scenario["status"] == "xfailed"


def test_replay_inherits_run_options_and_warns_about_missing_ones(quotarig):
    hip_flags = ["--hip", LIBRARY_DIR / "rocm/lib/libamdhip64.so"]
    flags = ["--timeout=99", "--cpu-budget=7", "--load=preload", "--allocator", FIRST_FIT_COMMAND]
    run_and_record(
        quotarig,
        quotarig.write_file(BUSY_SCENARIO),
        "--interposer",
        TOY_INTERPOSER,
        *flags,
        *hip_flags,
    )
    rerun = run_replay(quotarig, "a.json", "--interposer", TOY_INTERPOSER, "--record=b.json")
    run = json.loads((quotarig.directory / "b.json").read_text())["run"]
    assert (run["timeout_s"], run["cpu_budget_s"], run["preload"]) == (99, 7, True)
    assert "it was run with an --allocator" in rerun.stderr
    assert "it was run with --hip libamdhip64.so" in rerun.stderr
    assert (
        run_replay(quotarig, "a.json", "--interposer", TOY_INTERPOSER, *flags, *hip_flags).stderr
        == ""
    )


def test_real_time_record_is_not_compared_by_digest(quotarig):
    run_and_record(quotarig, quotarig.write_file(BUSY_SCENARIO), "--real-time")
    rerun = run_replay(quotarig, "a.json")
    assert (rerun.returncode, rerun.stderr, "recorded digest" in rerun.stdout) == (0, "", False)


def test_record_omits_process_output_and_unrelated_known_failures(quotarig):
    quotarig.write_file(
        '[[failure]]\nscenario = "other"\nreason = "not for sharing"\n', "known.toml"
    )
    text = format_pod(command=["sh", "-c", "echo said-$((6 * 7))"]) + format_expect(
        "output", 'contains = "said"'
    )
    result = run_and_record(quotarig, quotarig.write_file(text), "--known-failures=known.toml")
    assert result.scenario["checks"][-1]["value"].startswith("said-42")
    record_text = (quotarig.directory / "a.json").read_text()
    assert ("said-42" in record_text, "not for sharing" in record_text) == (False, False)


def test_steps_are_recorded_by_index_path(quotarig):
    sleep = '{ sleep = "1ms" }'
    steps = (
        f'{{ play = "s", count = 3 }}, {{ parallel = [[{sleep}], [{sleep}, {{ play = "s" }}]] }}'
    )
    run_and_record(
        quotarig,
        quotarig.write_file(f"[sequence.s]\nsteps = [{sleep}]\n" + format_pod(steps=steps)),
    )
    (recorded_scenario,) = json.loads((quotarig.directory / "a.json").read_text())["scenarios"]
    step_counts = [(step["place"], step["begun"]) for step in recorded_scenario["steps"]]
    assert step_counts == [("s.1", 4), ("1", 1), ("2.1.1", 1), ("2.2.1", 1), ("2.2.2", 1), ("2", 1)]
    assert recorded_scenario["metrics"]["p/sequence s"]["requests"] == 4


def test_repeat_command_of_replay_keeps_overridden_flags(quotarig):
    run_and_record(quotarig, quotarig.write_file(BUSY_SCENARIO), "--repeat=2")
    assert run_replay(quotarig, "a.json").scenario["spread"]["runs"] == 2
    single_run = run_replay(quotarig, "a.json", "--repeat=1").scenario
    assert run_replay(quotarig, *shlex.split(single_run["repeat"])[2:]).scenario["spread"] is None


def test_format_1_record_replays(quotarig):
    rerun = run_replay(quotarig, RECORD_FORMAT_1, "--record", "now.json")
    assert rerun.returncode == 0, rerun.stderr
    assert rerun.get_by_name("status") == {
        "s[size=300MiB,gap=5ms]": "passed",
        "s[size=300MiB,gap=7ms]": "passed",
        "greedy": "xfailed",
    }
    comparison = quotarig.invoke("compare", RECORD_FORMAT_1, "now.json", "--tolerance", "5")
    assert comparison.returncode == 0, comparison.stdout


def test_format_1_results_round_trip(quotarig):
    merged = quotarig.invoke("report", RESULTS_FORMAT_1, "--json", "again.json")
    assert merged.returncode == 1, merged.stderr

    def contains_all(new, old):
        if isinstance(old, dict):
            return all(key in new and contains_all(new[key], value) for key, value in old.items())
        if isinstance(old, list):
            return len(new) == len(old) and all(map(contains_all, new, old))
        return new == old

    rerun = json.loads((quotarig.directory / "again.json").read_text())
    assert contains_all(rerun["scenarios"], json.loads(RESULTS_FORMAT_1.read_text())["scenarios"])


def test_replay_finds_programs_at_recorded_path_or_programs_flag(quotarig):
    quotarig.write_file(format_pod(command=["./program", "hello"]), "d/s.toml")
    shutil.copy("/bin/echo", quotarig.directory / "d/program")
    recorded = run_and_record(quotarig, "d/s.toml")
    assert run_replay(quotarig, "a.json").scenario["digest"] == recorded.scenario["digest"]

    (quotarig.directory / "d").rename(quotarig.directory / "moved")
    missing = run_replay(quotarig, "a.json")
    assert (missing.returncode, missing.scenarios) == (2, [])
    assert "d/s.toml:6: program" in missing.stderr
    assert "--programs" in missing.stderr
    relocated = run_replay(quotarig, "a.json", "--programs", "moved")
    assert (relocated.scenario["digest"], relocated.stderr) == (recorded.scenario["digest"], "")

    shutil.copy("/bin/true", quotarig.directory / "moved/program")
    assert (
        "is not the program that was recorded"
        in run_replay(quotarig, "a.json", "--programs=moved").stderr
    )


def test_replay_requires_recorded_external_interposer(quotarig):
    (built_in_interposer,) = LIBRARY_DIR.glob("*interposer.so")
    shutil.copy(built_in_interposer, quotarig.directory / "libmine.so")
    recorded = run_and_record(
        quotarig, quotarig.write_file(OVER_LIMIT_POD), "--interposer", "libmine.so"
    )
    without_interposer = run_replay(quotarig, "a.json")
    assert without_interposer.returncode == 2
    assert "the interposer libmine.so" in without_interposer.stderr
    rerun = run_replay(quotarig, "a.json", "--interposer", "libmine.so")
    assert (rerun.scenario["digest"], rerun.stderr) == (recorded.scenario["digest"], "")
    with open(quotarig.directory / "libmine.so", "ab") as library:
        library.write(b"rebuilt")
    assert (
        "is not the libmine.so that"
        in run_replay(quotarig, "a.json", "--interposer", "libmine.so").stderr
    )


def test_record_cannot_reference_external_file(quotarig):
    run_and_record(quotarig, quotarig.write_file(BUSY_SCENARIO))
    external_file = quotarig.directory / quotarig.write_file(GPU_PROFILE, "outside.toml")
    for line in (f'include = ["{external_file}"]', f'node = [{{ model = "{external_file}" }}]'):

        def prepend_line(document, line=line):
            document["texts"][0] = f"{line}\n{document['texts'][0]}"

        result = run_replay(quotarig, edit_json(quotarig, prepend_line))
        assert result.returncode == 2
        assert "b.json: in s.toml:1: " in result.stderr
        assert "not among the stored" in result.stderr


def test_compare_reports_first_differing_step(quotarig):
    run_and_record(quotarig, quotarig.write_file(OVER_LIMIT_POD))
    assert (
        run_replay(quotarig, "a.json", "--interposer", "none", "--record", "b.json").returncode == 0
    )
    result = quotarig.invoke("compare", "a.json", "b.json")
    assert result.returncode == 1
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert lines[:4] == [
        "differs s",
        "s.toml:9: first step of p/main that differs: 2 hipMalloc",
        "A: hipErrorOutOfMemory",
        "B: hipSuccess",
    ]
    assert "p memory_peak 600 MiB 1.172 GiB +100% differs" in lines
    assert lines[-1] == "0 agree, 1 differ"


def test_compare_reports_innermost_and_unreached_steps(quotarig):
    steps = '{ fork = [\n{ call = "hipMalloc", size = "2GiB" },\n{ sleep = "1ms" }] }'
    run_and_record(quotarig, quotarig.write_file(format_pod(steps=steps)), "--interposer", "none")
    assert quotarig.run("s.toml", "--record", "b.json").returncode == 1
    assert "s.toml:8: first step of p/main that differs: 1.1 hipMalloc" in (
        quotarig.invoke("compare", "b.json", "a.json").stdout
    )
    truncated = edit_json(quotarig, lambda document: document["scenarios"][0]["steps"].pop(1))
    assert (
        "A: never reached\n    B: hipSuccess"
        in quotarig.invoke("compare", truncated, "a.json").stdout
    )


def test_compare_applies_tolerance_and_accepts_results_file(quotarig):
    run_and_record(quotarig, quotarig.write_file(BUSY_SCENARIO))
    quotarig.write_file(BUSY_SCENARIO.replace("1ms", "1.03ms"))
    assert quotarig.invoke("run", "s.toml", "--json", "b.json").returncode == 0
    assert quotarig.invoke("compare", "a.json", "b.json", "--tolerance", "2.9").returncode == 1
    within_tolerance = quotarig.invoke("compare", "a.json", "b.json", "--tolerance", "3.1")
    assert within_tolerance.returncode == 0
    assert "p gpu_time_s 100 ms 103 ms +3% within tolerance" in " ".join(
        within_tolerance.stdout.split()
    )


def test_compare_ignores_only_metrics_unavailable_on_other_backend(quotarig):
    def clear_metric(document):
        document["scenarios"][0]["metrics"]["p"]["cus_used"] = None

    def clear_metric_on_hardware(document):
        clear_metric(document)
        document["run"]["backend"] = "hardware"

    def change_digest(document):
        document["scenarios"][0]["digest"] = "0" * 32

    def add_scenario(document):
        document["scenarios"].append({**document["scenarios"][0], "name": "new"})

    run_and_record(quotarig, quotarig.write_file(BUSY_SCENARIO))
    for change, status, expected_text in (
        (clear_metric, 1, "undefined differs"),
        (clear_metric_on_hardware, 0, "undefined not comparable"),
        (change_digest, 1, "scenario digest"),
        (add_scenario, 1, "differs new: only in B"),
    ):
        result = quotarig.invoke("compare", "a.json", edit_json(quotarig, change))
        assert result.returncode == status
        assert expected_text in " ".join(result.stdout.split()), result.stdout


EXECUTED = {}
UNSUPPORTED = {"status": "skipped", "message": "it needs 2 nodes", "digest": ""}
INTERRUPTED = UNSUPPORTED | {"message": "interrupted"}
ERRORED = UNSUPPORTED | {"status": "error"}


@pytest.mark.parametrize(
    ("a", "b", "backend_of_b", "status", "totals"),
    [
        (
            [EXECUTED, EXECUTED],
            [EXECUTED, UNSUPPORTED],
            "hardware",
            0,
            "1 agree, 0 differ, 1 skipped",
        ),
        (
            [EXECUTED, UNSUPPORTED],
            [EXECUTED, UNSUPPORTED],
            "sim",
            0,
            "1 agree, 0 differ, 1 skipped",
        ),
        ([EXECUTED, EXECUTED], [EXECUTED, UNSUPPORTED], "sim", 1, "1 agree, 1 differ"),
        ([EXECUTED, EXECUTED], [EXECUTED, INTERRUPTED], "hardware", 1, "1 agree, 1 differ"),
        ([EXECUTED, ERRORED], [EXECUTED, ERRORED], "sim", 1, "1 agree, 1 differ"),
        (
            [UNSUPPORTED, EXECUTED],
            [EXECUTED, UNSUPPORTED],
            "hardware",
            2,
            "0 agree, 0 differ, 2 skipped",
        ),
    ],
)
def test_compare_never_counts_unexecuted_scenario_as_agreeing(
    quotarig, a, b, backend_of_b, status, totals
):
    def write_record(name, backend, changes):
        def change(document):
            document["run"]["backend"] = backend
            pairs = zip(document["scenarios"][:2], changes, strict=True)
            document["scenarios"] = [scenario | overrides for scenario, overrides in pairs]

        return edit_json(quotarig, change, RECORD_FORMAT_1, name)

    result = quotarig.invoke(
        "compare", write_record("a", "sim", a), write_record("b", backend_of_b, b)
    )
    assert (result.returncode, result.stdout.splitlines()[-1]) == (status, totals)


def make_replacer(old, new):
    return lambda content: content.replace(old, new, 1)


@pytest.mark.parametrize(
    ("corrupt", "expected_message"),
    [
        (lambda content: content[: len(content) // 2], "the file is truncated"),
        (lambda content: b"", "the file is empty"),
        (lambda content: content + b"}", "this is not valid JSON"),
        (gzip.compress, "the file is gzip-compressed"),
        (lambda content: b'{"traceEvents": []}', "this is not a record"),
        (lambda content: b"format = 1\n[[pod]]\n", "this is not a record"),
        (lambda content: b'{"a": ' + b"[" * 100_000, "the file is truncated"),
        (make_replacer(b'"format": 1', b'"format": 2'), "unsupported record format 2"),
        (make_replacer(b'"seed": 7', b'"seed": -7'), "/run/seed is not a whole number"),
        (make_replacer(b'"place"', b'"plaice"'), "/scenarios/0/steps/0/place is missing"),
        (make_replacer(b'"source": 0', b'"source": 9'), "a source index that is out of range"),
        (make_replacer(b'"text": 0', b'"text": 99'), "a text index that is out of range"),
        (make_replacer(b"xcds = 8", b"xcds = 0"), "xcds must be"),
    ],
)
def test_corrupt_record_is_rejected_with_cause(quotarig, corrupt, expected_message):
    quotarig.write_file(corrupt(RECORD_FORMAT_1.read_bytes()), "bad.json")
    for arguments in (["replay", "bad.json"], ["compare", RECORD_FORMAT_1, "bad.json"]):
        result = quotarig.invoke(*arguments)
        assert (result.returncode, result.stdout) == (2, "")
        assert result.stderr.startswith("quotarig: bad.json:")
        assert expected_message in result.stderr


def test_reencoded_record_is_accepted_and_never_overwritten(quotarig):
    quotarig.write_file(
        RECORD_FORMAT_1.read_text().replace("\n", "\r\n").encode("utf-16"), "a.json"
    )
    assert quotarig.invoke("compare", RECORD_FORMAT_1, "a.json").returncode == 0
    for flag in ("--record", "--json", "--junit", "--csv", "--html", "--trace"):
        assert (
            "must not replace the input"
            in quotarig.invoke("replay", "a.json", flag, "./a.json").stderr
        )
    assert (
        "must name different files"
        in quotarig.invoke("replay", "a.json", "--record=b", "--csv=./b").stderr
    )
