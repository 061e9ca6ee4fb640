"""The fake HSA as its clients observe it: rocminfo, ROCr's variables, links and faults."""

import re

import pytest
from conftest import BUILD_DIR, format_pod

PROBE = BUILD_DIR / "tests/conformance/hsa/hsa_probe"
ALL_CUS = "0-303"
KERNEL = '[kernel.work]\ntime = "1s"\n'


def exec_on_node(quotarig, node_keys, *arguments, gpus=2):
    config = quotarig.write_file(f"[[node]]\ngpus = {gpus}\n{node_keys}\n{KERNEL}")
    flags = ["--interposer", "none", "--compute", "none", "--config", config]
    result = quotarig.exec(*flags, *arguments)
    assert (result.returncode, result.scenario["unsupported"]) == (0, []), (
        result.stdout + result.stderr
    )
    return result


def run_probe(quotarig, variables, *arguments, node_keys=""):
    # Unset HAMi's variables, which would override those of the test.
    env_command = ["env", "-u", "HSA_CU_MASK", "-u", "ROCR_VISIBLE_DEVICES", *variables]
    return exec_on_node(quotarig, node_keys, "--gpus", 2, "--", *env_command, PROBE, *arguments)


def run_probe_with_event(quotarig, event, *arguments):
    """Returns the command's result and the probe's output."""
    text = format_pod(command=[PROBE, *arguments]).replace('"amd.com/gpu" = 1', '"amd.com/gpu" = 2')
    result = quotarig.run_scenario(
        f"[[node]]\ngpus = 2\n{KERNEL}{text}[[event]]\n{event}", "--interposer=none"
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result, result.scenario["pods"]["p"]["processes"][0]["output"]


def assert_warns(result, fragment):
    """Asserts that the only warning contains `fragment`, or that there is none if it is empty."""
    matches = [
        warning for warning in result.scenario["warnings"] if fragment and fragment in warning
    ]
    assert len(matches) == len(result.scenario["warnings"]) == bool(fragment), result.scenario[
        "warnings"
    ]


def get_cus_used(result):
    return result.scenario["pods"]["exec"]["metrics"]["cus_used"]


@pytest.mark.parametrize(
    ("node_keys", "name", "cus", "wavefront_size", "kib"),
    [
        ('model = "mi300x"', "gfx942", 304, 64, 201310208),
        ('model = "mi300x"\npartition = "CPX"', "gfx942", 38, 64, 201310208 // 8),
        ('model = "mi325x"', "gfx942", 304, 64, 268107776),
        ('model = "mi300a"\npartition = "TPX"', "gfx942", 76, 64, None),
        ('model = "mi355x"', "gfx950", 256, 64, 301973504),
        ('model = "mi250x"', "gfx90a", 110, 64, 67092480),
        ('model = "rx7900xtx"', "gfx1100", 96, 32, 25149440),
        ('model = "rx7800xt"', "gfx1101", 60, 32, 16760832),
        ('model = "rx6900xt"', "gfx1030", 80, 32, 16760832),
        ('model = "radeon-pro-vii"', "gfx906", 60, 64, 16760832),
    ],
    ids=range(10),
)
def test_rocminfo_describes_the_gpu(quotarig, node_keys, name, cus, wavefront_size, kib):
    stdout = exec_on_node(quotarig, node_keys, "--", "rocminfo", gpus=1).stdout
    cpu, gpu = re.split(r"Agent \d+", stdout)[1:]
    assert re.search(r"Device Type: +CPU", cpu)
    assert re.findall(r" Name: +(?:amdgcn-amd-amdhsa--)?(gfx\w+)", gpu) == [name, name]
    assert re.search(rf"Compute Unit: +{cus}\s", gpu)
    assert re.search(rf"Wavefront Size: +{wavefront_size}\(", gpu)
    assert kib is None or re.search(rf"COARSE GRAINED\s+Size: +{kib}\(", gpu)
    assert re.search(r"L1: +[1-9].*\s+L2: +[1-9]", gpu)


# ROCr's parser has more cases in tests/unit/fakes/hsa/environment_test.cc.
@pytest.mark.parametrize(
    ("text", "first", "second", "warning"),
    [
        ("0:0-75", "0-75", ALL_CUS, ""),
        (" 0 : 0 - 7 ; 1:0xf0", "0-7", "4-7", ""),
        ("0,1:0-7", "0-7", "0-7", ""),
        ("0xFF", ALL_CUS, ALL_CUS, "ignores this part of it: 0xFF"),
        ("0:0-7,4", ALL_CUS, ALL_CUS, "ignores this part of it: 0:0-7,4"),
        ("0:0-7;1:zz", "0-7", ALL_CUS, "ignores this part of it: 1:zz"),
        ("5:0-7;0:0-7", ALL_CUS, ALL_CUS, "ignores this part of it: 5:0-7;0:0-7"),
        ("2:0-7;0:0-7", "0-7", ALL_CUS, "names GPU 2"),
        ("0:0-999", ALL_CUS, ALL_CUS, ""),
        ("0:400", ALL_CUS, ALL_CUS, "ignores this part of it: 0:400"),
        ("0:304", "", ALL_CUS, "would hang"),
        ("0:0-7,;1:3-", "0-7", "3-3", ""),
        ("0:1,,2", ALL_CUS, ALL_CUS, "ignores this part of it: 0:1,,2"),
    ],
)
def test_hsa_cu_mask_is_parsed_as_by_rocr(quotarig, text, first, second, warning):
    result = run_probe(quotarig, [f"HSA_CU_MASK={text}"], "masks")
    masks = [f"node {i} cus 304 mask {mask}".strip() for i, mask in ((1, first), (2, second))]
    assert result.stdout.splitlines() == masks
    assert get_cus_used(result) == {"0-75": 76, "0-7": 8}.get(first, 304)
    assert_warns(result, warning)


RDNA = 'model = "rx7900xtx"'
SKIP_INIT = "HSA_CU_MASK_SKIP_INIT=1"
COOP_CU_COUNT = "HSA_COOP_CU_COUNT=1"


@pytest.mark.parametrize(
    ("node_keys", "variables", "stream_mask", "expected_output", "expected_cus", "warning"),
    [
        (RDNA, "HSA_CU_MASK=0:0-2", "", "cus 96 mask 0-95", 96, "splits a pair"),
        (RDNA, "HSA_CU_MASK=0:0-3", "", "cus 96 mask 0-3", 4, ""),
        (RDNA, "", "7", "cus 96 status 4097 mask 0-95", 96, ""),
        ("", f"HSA_CU_MASK=0:0-75 {SKIP_INIT}", "", f"cus 304 mask {ALL_CUS}", 304, "SKIP_INIT"),
        (
            "",
            f"HSA_CU_MASK=0:0-7 {SKIP_INIT}",
            "ffff",
            "cus 304 status 44 mask 0-7",
            8,
            "SKIP_INIT",
        ),
        ("", f"HSA_CU_MASK=0:0-75 {COOP_CU_COUNT}", "", "cus 0 mask 0-75", 76, "has no CUs"),
        ("", COOP_CU_COUNT, "", f"cus 304 mask {ALL_CUS}", 304, ""),
        ('model = "mi250x"', COOP_CU_COUNT, "", "cus 96 mask 0-109", 110, ""),
        ('rocm = "6.4"', "HSA_CU_MASK=0:0-15", "ffff00", "cus 304 status 44 mask 8-15", 8, ""),
        ('rocm = "7.0"', "HSA_CU_MASK=0:0-15", "ffff00", "cus 304 status 0 mask 0-15", 8, "ROCm 7"),
    ],
    ids=range(10),
)
def test_queue_mask_depends_on_model_rocm_version_and_variables(
    quotarig, node_keys, variables, stream_mask, expected_output, expected_cus, warning
):
    result = run_probe(
        quotarig, variables.split(), "masks", *stream_mask.split(), node_keys=node_keys
    )
    assert result.stdout.splitlines()[0] == f"node 1 {expected_output}"
    assert get_cus_used(result) == expected_cus
    assert_warns(result, warning)


@pytest.mark.parametrize(
    ("text", "nodes"),
    [("1,0", [2, 1]), ("0x1", [2]), ("1,1,0", [2]), ("0,9,1", [1]), ("", [])],
)
def test_rocr_visible_devices_is_applied_before_mask(quotarig, text, nodes):
    result = run_probe(quotarig, [f"ROCR_VISIBLE_DEVICES={text}", "HSA_CU_MASK=0:0-7"], "masks")
    masks = zip(nodes, ["0-7", ALL_CUS], strict=False)
    assert result.stdout.splitlines() == [
        f"node {node_id} cus 304 mask {mask}" for node_id, mask in masks
    ]


def test_empty_entry_in_rocr_visible_devices_fails_hsa_init(quotarig):
    result = run_probe(quotarig, ["ROCR_VISIBLE_DEVICES=0,,1"], "masks")
    assert result.stdout == "hsa_init 0x1000\n"
    assert_warns(result, "empty entry")


@pytest.mark.parametrize(
    ("node_keys", "packages", "gpus", "links"),
    [
        ("", 8, 8, "pcie52 pcie20" + " xgmi15" * 7),
        ("xgmi_hive = 2", 6, 6, "pcie52 pcie20" + " pcie72" * 4 + " xgmi15"),
        ('partition = "DPX"', 2, 4, "pcie20 xgmi41 xgmi41 xgmi13"),
        ('model = "mi300a"', 2, 2, "xgmi20 xgmi15"),
        (RDNA, 2, 2, "pcie20 pcie40"),
    ],
    ids=range(5),
)
def test_links_match_node_topology(quotarig, node_keys, packages, gpus, links):
    arguments = ["--gpus", gpus, "--", "env", "-u", "ROCR_VISIBLE_DEVICES", PROBE, "links"]
    assert (
        exec_on_node(quotarig, node_keys, *arguments, gpus=packages).stdout.split() == links.split()
    )


@pytest.mark.parametrize(
    ("event", "handler_output"),
    [
        ("lose", "event 1 ecc 0 first 1"),
        ("reset", "event 1 ecc 0 first 1"),
        ("ecc", "event 0 ecc 1 first 1"),
        ("lose", ""),
    ],
)
def test_fault_ends_waits_and_calls_handlers_on_affected_gpu_only(quotarig, event, handler_output):
    # The pod's first GPU is the node's last.
    result, output = run_probe_with_event(
        quotarig, f'at = "500ms"\n{event} = "n0-gpu1"', "fault", *handler_output.split()[:1]
    )
    assert output.strip() == f"{handler_output}\n0x1008 0x1008 0x1000 0\n0 0 0 0".strip()
    assert result.scenario["pods"]["p"]["metrics"]["runtime_s"] < 0.6
    assert_warns(result, "" if handler_output else "would abort")


@pytest.mark.parametrize(
    ("call", "expected_output"),
    [
        ('call = "hsa_amd_memory_pool_allocate"\nnth = 2\nstatus = 4104', "0 0\n0x1008 0\n0 0\n"),
        ('call = "hsa_amd_memory_pool_free"\nnth = 3', "0 0\n0 0\n0 0x1000\n"),
        ('call = "hsa_init"', "hsa_init 0x1000\n"),
    ],
    ids=range(3),
)
def test_injected_failure_affects_only_nth_call(quotarig, call, expected_output):
    assert (
        run_probe_with_event(quotarig, f'at = "0s"\nfail = "p"\n{call}', "calls")[1]
        == expected_output
    )


@pytest.mark.parametrize(("gpu", "expected_output"), [("gpu0", "0 0x1008"), ("gpu1", "0x1008 0")])
def test_forked_child_can_use_gpu_that_was_not_lost(quotarig, gpu, expected_output):
    assert (
        run_probe_with_event(quotarig, f'at = "500ms"\nlose = "n0-{gpu}"', "fork")[1].split()
        == expected_output.split()
    )
