"""The built-in interposer. It reads PID 1's environment, so it runs only inside pods here."""

import importlib
import inspect
import json
import re
import shutil
import subprocess
import sys

import pytest
from conftest import BUILD_DIR, SOURCE_DIR, format_pod

CHECKS_DIR = SOURCE_DIR / "tests/conformance/interposer"
INTERPOSER_TEST_DIR = BUILD_DIR / "tests/fixtures/interposer_clients"
LIBRARY = BUILD_DIR / "lib/quotarig/libquotarig-interposer.so"

sys.path.append(str(CHECKS_DIR))
pods = importlib.import_module("pods")


def collect_checks():
    modules = (
        "launches",
        "memory",
        "runtime_copies",
        "settings",
        "sharing",
        "smi",
        "visibility",
        "vram_files",
    )
    for module in modules:
        for name, function in inspect.getmembers(
            importlib.import_module(module), inspect.isfunction
        ):
            for index, pod_spec in enumerate(getattr(function, "pods", [])):
                yield pytest.param(function, pod_spec, id=f"{module}.{name}-{index}")


def format_toml_keys(table):
    return "".join(f"{json.dumps(key)} = {json.dumps(value)}\n" for key, value in table.items())


def format_neighbour_pod(gpus):
    malloc_template = '{{ call = "hipMalloc", size = "512MiB", gpu = {} }},'
    return f"""
        [[pod]]
        name = "neighbour"
        limits = {{ "amd.com/gpu" = {gpus}, "amd.com/gpumem" = 1024, "amd.com/gpucores" = 25 }}
        [[pod.process]]
        steps = [{"".join(map(malloc_template.format, range(gpus)))} {{ sleep = "60s" }}]
    """


def format_scenario(pod_spec, command):
    limits = {"amd.com/gpu": pod_spec.gpus, "amd.com/gpumem": pod_spec.mib, "amd.com/gpucores": 25}
    node = {"name": "n", "gpus": pod_spec.gpus} | pod_spec.node
    return f"""
        [[node]]
        {format_toml_keys(node)}
        [[pod]]
        name = "p"
        compute = "{pod_spec.compute}"
        [pod.limits]
        {format_toml_keys(limits)}
        [pod.env]
        {format_toml_keys(pod_spec.env | {"BUILT": str(INTERPOSER_TEST_DIR)})}
        [[pod.process]]
        command = {json.dumps(command)}
        start = "{int(pod_spec.neighbour)}s"
        {format_neighbour_pod(pod_spec.gpus) if pod_spec.neighbour else ""}
    """


def get_output(result):
    assert result.scenarios, result.stderr
    (process,) = result.scenario["pods"]["p"]["processes"]
    if result.returncode != 0:
        pytest.fail(result.stdout, pytrace=False)
    return process["output"]


@pytest.mark.parametrize(("function", "pod_spec"), collect_checks())
def test_check_passes_in_pod(quotarig, request, function, pod_spec):
    hip_flags = ["--hip", request.getfixturevalue("amd_hip")] if pod_spec.amd_hip else []
    # Only the built-in library gets the deployment files, and a copy does not.
    interposer_flags = (
        ["--interposer", shutil.copy(LIBRARY, quotarig.directory)] if pod_spec.only_ld_audit else []
    )
    text = format_scenario(pod_spec, pods.build_command(function, *pod_spec.arguments))
    output = get_output(quotarig.run_scenario(text, *hip_flags, *interposer_flags, *pod_spec.flags))
    if reason := re.search('"SKIP: (.*)"', output):
        pytest.skip(reason[1])
    assert re.findall(f"^{pods.PREFIX}(.*)", output, re.MULTILINE) == list(
        pod_spec.expected_messages
    )


DEEPBIND_SCRIPT = (
    "import ctypes as c, os, sys;"
    "sys.exit(c.CDLL(sys.argv[1], os.RTLD_DEEPBIND).main(1, (c.c_char_p * 1)(b'call')))"
)


@pytest.mark.parametrize(
    "command",
    [
        [INTERPOSER_TEST_DIR / "routes_lazy", "call"],
        ["env", "LD_BIND_NOW=1", INTERPOSER_TEST_DIR / "routes_lazy", "call"],
        [INTERPOSER_TEST_DIR / "routes_now", "call"],
        [INTERPOSER_TEST_DIR / "routes_no_plt", "call"],
        [INTERPOSER_TEST_DIR / "routes_address", "call"],
        [INTERPOSER_TEST_DIR / "routes_address", "address"],
        [INTERPOSER_TEST_DIR / "routes_lazy", "dlsym"],
        [INTERPOSER_TEST_DIR / "routes_lazy", "dlvsym"],
        [sys.executable, "-Sc", DEEPBIND_SCRIPT, INTERPOSER_TEST_DIR / "libroutes_late.so"],
    ],
)
def test_limit_is_enforced_for_every_symbol_binding_method(quotarig, command):
    assert get_output(quotarig.run_scenario(format_pod(command=command))).strip() == "0 0 2 0x1008"


def test_interposer_needs_only_libc_2_17():
    text = subprocess.check_output(["readelf", "--dynamic", "--version-info", LIBRARY], text=True)
    assert re.findall(r"NEEDED.*\[(.*)\]", text) == ["libc.so.6"]
    versions = set(re.findall(r"Name: (\S+)", text))
    assert versions
    assert all(re.fullmatch(r"GLIBC_2\.(\d|1[0-7])(\.\d)?", name) for name in versions), versions
