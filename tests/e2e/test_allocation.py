"""Manifests, external allocators, and the allocation checks that every run performs."""

import json
import os
import shlex
import signal

import pytest
from conftest import FIRST_FIT_COMMAND, SCENARIOS_DIR, format_expect, format_pod

MANIFEST_TABLE = '[[pod]]\nmanifest = "m.yaml"\n'
POD_YAML = """\
apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  containers:
    - name: app
      resources:
        limits:
          amd.com/gpu: 1
          amd.com/gpumem: 16k
          amd.com/gpucores: "25"
"""
NESTED_REQUEST_YAML = (
    "kind: RayCluster\nspec: {groups: [{resources: {limits: {amd.com/gpu: 1}}}]}\n---\n"
)


def get_failures(result):
    return {
        check["name"]: check["message"]
        for check in result.scenario["checks"]
        if check["status"] == "failed"
    }


def get_allocations(result, name):
    return [
        (device["container"], device["memory_mib"], device["cu_list"])
        for device in result.scenario["pods"][name]["devices"]
    ]


def run_manifest(quotarig, yaml, scenario=MANIFEST_TABLE):
    quotarig.write_file(yaml if isinstance(yaml, bytes) else yaml.encode(), "m.yaml")
    return quotarig.run_scenario(scenario)


@pytest.mark.parametrize(
    "yaml",
    [
        POD_YAML,
        POD_YAML.replace("\n", "\r\n").encode("utf-16"),
        "---\n# nothing\n---\nkind: Service\nspec: {}\n---\n"
        + POD_YAML.replace(" ", "\u00a0")
        + "---\n",
        "kind: PodList\nitems:\n- " + POD_YAML.replace("kind: Pod\n", "").replace("\n", "\n  "),
        "x: &one {amd.com/gpu: 1e0, amd.com/gpumem: 1}\n"
        + POD_YAML.replace("amd.com/gpu: 1", "<<: *one"),
    ],
    ids=["plain", "windows", "pasted", "list", "merged"],
)
def test_manifest_defines_pod_in_any_encoding_or_layout(quotarig, yaml):
    assert get_allocations(run_manifest(quotarig, yaml), "web") == [("app", 16000, "0-75")]


@pytest.mark.parametrize(
    ("old", "new", "expected_message"),
    [
        ("16k", "16Gi", "m.yaml:11: amd.com/gpumem counts MiB, so 16Gi asks for 17179869184 MiB"),
        ("16k", "4294967297", "m.yaml:11: amd.com/gpumem must be a whole number"),
        ("16k", "-1", "m.yaml:11: amd.com/gpumem must be a whole number"),
        ("16k", "", "m.yaml:11: amd.com/gpumem must be a Kubernetes quantity"),
        ('"25"', "152", "m.yaml:12: amd.com/gpucores must be a whole percentage from 1 to 100"),
        ('"25"', "025", "m.yaml:12: amd.com/gpucores has a leading zero"),
        ("gpu: 1", "gpu: 500m", "m.yaml:10: amd.com/gpu must be a whole number"),
        ("gpu: 1", "gpus: 1", 'm.yaml:10: unknown key "amd.com/gpus"'),
        ("limits", "requests", "m.yaml:10: amd.com/gpu is in requests"),
        ("limits", "limit", 'm.yaml:9: unknown key "limit" in resources'),
        ("    amd.com/gpucores", "amd.com/gpucores", "m.yaml:12: amd.com/gpucores is misplaced"),
        (
            "        amd.com/gpucores",
            "amd.com/gpucores",
            "m.yaml:12: amd.com/gpucores is misplaced",
        ),
        ("      resources", "  resources", "m.yaml:10: amd.com/gpu is misplaced"),
        (
            "apiVersion",
            NESTED_REQUEST_YAML + "apiVersion",
            'm.yaml:1: cannot determine which pods a "RayCluster"',
        ),
        (
            "kind: Pod",
            "kind: DaemonSet",
            'm.yaml:1: cannot determine which pods a "DaemonSet" creates',
        ),
        ("spec:", "kind: Pod\nspec:", 'm.yaml:5: the key "kind" is given twice'),
        ("web", "[web", "m.yaml:5: not valid YAML"),
        ("apiVersion", ", apiVersion", "m.yaml:1: not valid YAML"),
        ("web", "{{ .Name }}", "m.yaml:4: a key must be text"),
        ("web", "&a [*a]", "m.yaml:4: an alias cannot refer to an anchor that contains it"),
        ("web", "[" * 99 + "]" * 99, "m.yaml:4: too many levels of nesting"),
    ],
)
def test_invalid_manifest_is_rejected_with_line_number(quotarig, old, new, expected_message):
    result = run_manifest(quotarig, POD_YAML.replace(old, new))
    assert result.returncode == 2
    assert expected_message in result.stderr


def test_job_pod_count_is_capped_by_completions(quotarig):
    template = "template: {spec: {containers: [{name: a}]}}"
    job = f"kind: Job\nmetadata: {{name: j}}\nspec: {{parallelism: 3, completions: 2, {template}}}"
    assert list(run_manifest(quotarig, job).scenario["pods"]) == ["j-0", "j-1"]


@pytest.mark.parametrize(("kind", "key"), [("Deployment", "replicas"), ("Job", "parallelism")])
def test_zero_replicas_are_rejected_only_if_no_pod_remains(quotarig, kind, key):
    template = "template: {spec: {containers: [{name: a}]}}"
    yaml = f"kind: {kind}\nmetadata: {{name: w}}\nspec: {{{key}: 0, {template}}}"
    result = run_manifest(quotarig, yaml)
    assert result.returncode == 2
    assert "s.toml:3: manifest creates no pod, because it has replicas: 0" in result.stderr
    assert list(run_manifest(quotarig, yaml, MANIFEST_TABLE + format_pod()).scenario["pods"]) == [
        "p"
    ]
    assert list(
        run_manifest(quotarig, yaml, MANIFEST_TABLE + "replicas = 1\n").scenario["pods"]
    ) == ["w-0"]
    for zero_replicas in (MANIFEST_TABLE + "replicas = 0\n", '[[pod]]\nname = "p"\nreplicas = 0\n'):
        assert (
            "s.toml:4: replicas is 0, so the scenario has no pod"
            in run_manifest(quotarig, POD_YAML, zero_replicas).stderr
        )


def test_scenario_selects_manifest_object_and_adds_processes(quotarig):
    two_containers = (
        POD_YAML + "    - name: side\n      env: [{name: A, value: a}, {name: B, value: b}]\n"
    )
    container = '[[pod.container]]\nname = "side"\nenv = { B = "c" }\n'
    process = '[[pod.container.process]]\ncommand = ["printenv", "A", "B"]\n'
    yaml = POD_YAML.replace("web", "other") + "---\n" + two_containers
    result = run_manifest(
        quotarig, yaml, MANIFEST_TABLE + 'name = "web"\nreplicas = 1\n' + container + process
    )
    assert list(result.scenario["pods"]) == ["web-0"]
    assert result.scenario["pods"]["web-0"]["processes"][0]["output"] == "a\nc\n"


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ("      securityContext: {privileged: yes}\n", "PrivilegedContainer"),
        ("  nodeName: n0\n", "NodeAlreadyAssigned"),
    ],
)
def test_admission_denial_fails_run_unless_expected(quotarig, lines, reason):
    result = run_manifest(quotarig, POD_YAML + lines)
    assert get_failures(result) == {"web is admitted": result.scenario["pods"]["web"]["message"]}
    expecting_denial = MANIFEST_TABLE + format_expect("reasons", f'equals = ["{reason}"]', "web")
    assert run_manifest(quotarig, POD_YAML + lines, expecting_denial).returncode == 0


def test_hami_annotations_determine_placement(quotarig):
    reference = quotarig.run_scenario(
        "[[node]]\ngpus = 2\n" + format_pod("a") + format_pod("b") + format_pod("c")
    )
    annotations = json.dumps(reference.scenario["pods"]["c"]["annotations"])
    yaml = POD_YAML.replace("spec:", f"  annotations: {annotations}\nspec:\n  nodeName: n0")
    result = run_manifest(
        quotarig, yaml, "[[node]]\ngpus = 2\n" + format_pod("a") + format_pod("b") + MANIFEST_TABLE
    )
    assert get_allocations(result, "web") == [("app", 1024, "76-151")]
    assert result.scenario["pods"]["b"]["devices"] == reference.scenario["pods"]["a"]["devices"]
    replicated = run_manifest(
        quotarig, yaml, "[[node]]\ngpus = 2\n" + MANIFEST_TABLE + "replicas = 2\n"
    )
    assert list(get_failures(replicated)) == ["n0-gpu1 has no CU booked twice"]


def format_response(env=None, **device):
    """Returns an allocator's JSON response for one device, whose fields `device` overrides."""
    devices = [{"id": "n0-gpu0", "memory_mib": 1024, "cu_list": "0-75", **device}]
    return json.dumps({"node": "n0", "containers": [{"devices": devices, "env": env}]})


def make_constant_allocator(line):
    """Returns a shell command that responds to every request with `line`."""
    return f"while read -r request; do printf '%s\\n' {shlex.quote(line)}; done"


def test_example_allocator_reuses_freed_cus(quotarig):
    pods = format_pod("a", extra='stop = "1s"') + format_pod("b", extra="replicas = 4")
    result = quotarig.run_scenario(
        pods + format_expect("pending_s", 'equals = "1s"', "b-3"), "--allocator", FIRST_FIT_COMMAND
    )
    assert result.returncode == 0, result.stdout
    assert (
        get_allocations(result, "b-3") == get_allocations(result, "a") == [("main", 1024, "0-71")]
    )
    assert "--allocator" in result.scenario["repeat"]
    assert (
        "0-71"
        in quotarig.invoke("run", "s.toml", "--dry-run", "--allocator", FIRST_FIT_COMMAND).stdout
    )


def test_allocator_sets_and_unsets_environment_variables(quotarig):
    script = 'echo "$MINE ${HSA_CU_MASK-unset} $HIP_DEVICE_MEMORY_LIMIT"'
    line = format_response({"MINE": "x", "HSA_CU_MASK": None}, memory_mib=2048)
    result = quotarig.run_scenario(
        format_pod(command=["sh", "-c", script]), "--allocator", make_constant_allocator(line)
    )
    assert result.scenario["pods"]["p"]["processes"][0]["output"] == "x unset 2048m\n"


def test_one_shot_allocator_is_restarted_for_each_pod(quotarig):
    result = quotarig.run_scenario(
        format_pod("a") + format_pod("b"), "--allocator", """printf '{"reasons": ["B", "A"]}'"""
    )
    assert [pod_result["reasons"] for pod_result in result.scenario["pods"].values()] == [
        ["A", "B"]
    ] * 2


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        (
            "echo oops >&2; exit 3",
            "exited with status 3 without responding; its standard error ends: oops",
        ),
        ("kill -USR1 $$", "crashed with signal 10"),
        ("./absent", "not found"),
        ("setsid sleep 600 & sleep 600", "did not respond within"),
        ("cat /dev/zero", "wrote a response of more than"),
        (make_constant_allocator("hello"), "not one line of JSON"),
        (make_constant_allocator("[" * 9999 + "]" * 9999), "the response must be an object"),
        (make_constant_allocator('{"reasons": []}'), "reasons must be a non-empty list"),
        (
            make_constant_allocator(format_response(id="g")),
            "containers[0].devices[0].id is not a GPU of the node n0",
        ),
        (
            make_constant_allocator(format_response(cu_list="0-304")),
            "cu_list must list CUs below 304",
        ),
        (
            make_constant_allocator(format_response(memory_mib=1.5)),
            "memory_mib must be an integer",
        ),
        (make_constant_allocator(format_response(cu_mask="0")), "cu_mask is not a field"),
        (
            make_constant_allocator(format_response() + "\n" + format_response()),
            "more response lines than there were requests",
        ),
    ],
    ids=lambda text: text[:24],
)
def test_allocator_error_names_pod_and_cause(quotarig, command, expected_message):
    timeout = 0.3 if "sleep" in command else 60
    result = quotarig.run_scenario(format_pod("lost"), "--allocator", command, "--timeout", timeout)
    assert result.returncode == 1
    assert "placing pod lost" in get_failures(result)["run finishes"]
    assert expected_message in get_failures(result)["run finishes"]


def test_sigint_terminates_allocator(quotarig):
    os.mkfifo(quotarig.directory / "asked")
    process = quotarig.start(
        "run", quotarig.write_file(format_pod()), "--allocator", "echo > asked; sleep 600"
    )
    (quotarig.directory / "asked").read_text()
    process.send_signal(signal.SIGINT)
    assert quotarig.wait(process).returncode == -signal.SIGINT


@pytest.mark.parametrize(
    ("device", "check", "message"),
    [
        ({}, "n0-gpu0 has no CU booked twice", "at 0s, b was given CUs that a had: 0-75"),
        ({"memory_mib": 99_999}, "n0-gpu0 is not overbooked", "199998 MiB booked, of 196592"),
        ({"cus": 153}, "n0-gpu0 is not overbooked", "306 CUs booked, of 304"),
        ({"memory_mib": 1023}, "a gets what it asked for", "asked for 1024 MiB and got 1023"),
    ],
)
def test_invalid_placement_fails_allocation_check(quotarig, device, check, message):
    result = quotarig.run_scenario(
        format_pod("a") + format_pod("b"),
        "--allocator",
        make_constant_allocator(format_response(**device)),
    )
    assert message in get_failures(result)[check]


def test_capacity_check_uses_requested_cus_not_allocated_cus(quotarig):
    under_allocating = [
        "--allocator",
        make_constant_allocator(format_response(cu_list=None, cus=1)),
    ]
    assert (
        quotarig.run_scenario(format_pod(extra="replicas = 4"), *under_allocating).returncode == 0
    )
    assert get_failures(
        quotarig.run_scenario(format_pod(extra="replicas = 5"), *under_allocating)
    ) == {"n0-gpu0 is not overbooked": "placing p-4 at 0s made 380 CUs asked for, of 304"}
    rounded_down = quotarig.run_scenario(
        format_pod(extra="replicas = 8").replace("25", "13"), "--allocator", FIRST_FIT_COMMAND
    )
    assert get_failures(rounded_down) == {}
    assert rounded_down.scenario["pods"]["p-7"]["reasons"] == ["CardInsufficientCore"]


def test_allocation_checks_account_for_lifetime_overcommit_and_health(quotarig):
    over_allocating = ["--allocator", make_constant_allocator(format_response(memory_mib=150_000))]
    sequential = format_pod("a", extra='stop = "1s"') + format_pod("b", extra='start = "1s"')
    assert (
        quotarig.run_scenario(
            sequential + format_expect("shared_cus", "equals = 0", "b"), *over_allocating
        ).returncode
        == 0
    )
    overcommitted = (
        "[[node]]\novercommit = 2\n" + format_pod("a") + format_pod("b", extra='start = "1s"')
    )
    overcommitted += format_expect("shared_cus", 'at = "0s"\nequals = 0', "a")
    result = quotarig.run_scenario(
        overcommitted + format_expect("shared_cus", "equals = 76", "a"), *over_allocating
    )
    assert (result.returncode, result.scenario["warnings"]) == (0, [])
    lost_gpu = '[[event]]\nat = "1s"\nlose = "n0-gpu0"\n' + format_pod("a", extra='start = "2s"')
    assert (
        "unhealthy"
        in get_failures(quotarig.run_scenario(lost_gpu, *over_allocating))[
            "a gets what it asked for"
        ]
    )


def test_mask_leak_warns_but_unmasked_sharing_does_not(quotarig):
    result = quotarig.run(SCENARIOS_DIR / "scheduling", "--tag", "leaks").get_by_name("warnings")
    assert result["disjoint-masks-can-overlap"][0] == (
        "low shares 8 CUs of n0-gpu0 with high: "
        "its mask 0-3 has no CU of some XCDs, which therefore run unmasked"
    )
    assert "0-14 splits a pair" in result["rdna-split-pair-leaks"][-1]
    unmasked_pod = format_pod("a") + format_pod("b", extra='compute = "none"')
    result = quotarig.run_scenario(unmasked_pod + format_expect("shared_cus", "equals = 76", "b"))
    assert (result.returncode, result.scenario["warnings"]) == (0, [])


def test_equal_file_stems_are_qualified_and_stale_known_failures_warn(quotarig):
    failing_scenario = "[matrix]\nx = ['a/b']\n" + format_pod() + format_expect("cus", "equals = 1")
    for name in ("all/one/s.toml", "all/two/s.toml", "all/two/t.toml"):
        quotarig.write_file(failing_scenario, name)
    entries = (f'[[failure]]\nscenario = "{name}"\nreason = "r"\n' for name in ("one/s", "t", "u"))
    result = quotarig.run(
        "all", "--known-failures", quotarig.write_file("".join(entries), "k.toml")
    )
    statuses = {"one/s[x=a/b]": "xfailed", "two/s[x=a/b]": "failed", "t[x=a/b]": "xfailed"}
    assert result.get_by_name("status") == statuses
    assert result.stderr == 'quotarig: warning: k.toml:8: no scenario in these files matches "u"\n'
    rerun = quotarig.invoke(*shlex.split(result.get_by_name("repeat")["two/s[x=a/b]"])[1:])
    assert "0 passed, 1 failed" in rerun.stdout
