"""Invalid input is rejected before any pod runs, and common file encodings are accepted."""

from xml.etree import ElementTree

import pytest
from conftest import format_expect, format_pod

LAUNCH_SCENARIO = '[kernel.gemm]\ntime = "1ms"\n' + format_pod(steps='{ launch = "gemm" }')


@pytest.mark.parametrize(
    ("text", "line", "expected_message"),
    [
        ("[[pod]\n", 2, "]"),
        (format_pod(extra='strat = "1s"'), 5, "start"),
        (LAUNCH_SCENARIO + format_expect("kernels", "min = 1", subject="q"), 11, '"q"'),
        (LAUNCH_SCENARIO.replace('launch = "gemm"', 'launch = "gem"'), 9, "gemm"),
        (format_pod().replace("1024", "-1"), 4, "not -1"),
        (format_pod(steps='{ call = "hipMalloc", size = "99999999999PiB" }'), 7, "below 2^64"),
        (format_pod(extra="replicas = 1000000000"), 5, "100,000"),
        ("x = " + "[" * 100_000, 2, "nest"),
        ('include = ["bad.toml"]\n' + format_pod(), 2, "itself"),
        ("[matrix]\nn = [25, 250]\n" + format_pod().replace("25", '"${n}"'), 6, "n=250"),
    ],
    ids=range(10),
)
def test_scenario_error_names_file_line_and_cause(quotarig, text, line, expected_message):
    valid_file = quotarig.write_file(format_pod(command=["touch", "ran"]), "a.toml")
    result = quotarig.run(valid_file, quotarig.write_file(text, "bad.toml"))
    assert (result.returncode, result.stdout) == (2, "")
    assert f"bad.toml:{line}:" in result.stderr
    assert expected_message in result.stderr
    assert not (quotarig.directory / "ran").exists()


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["absent.toml"], "absent.toml"),
        (["scratch"], "no scenario"),
        (["s.toml", "--filter", "other"], "none of the 1"),
        (["s.toml", "--seed", "-1"], "--seed"),
        (["s.toml", "--jobs", "0"], "--jobs"),
        (["s.toml", "--set", "n=1"], "n"),
        (["s.toml", "--junit", "absent/report.xml"], "--junit"),
        (["s.toml", "--csv", "s.toml"], "must not replace"),
        (["s.toml", "--csv", "report.json"], "must name different files"),
        (["s.toml", "--interposer", "s.toml"], "not a shared library"),
        (["s.toml", "--load", "preload"], "--interposer"),
        (["s.toml", "--known-failures", "absent.toml"], "absent.toml"),
    ],
)
def test_invalid_flag_is_rejected(quotarig, arguments, expected_message):
    quotarig.write_file(format_pod())
    result = quotarig.run(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert expected_message in result.stderr


def test_scenario_with_bom_crlf_unicode_and_quantities_is_accepted(quotarig):
    name = 'größe <&"]]> 模型'
    text = 'format = "1"\n[[node]]\nmodel = "MI300X"\n' + format_pod(
        name, steps='{ call = "hipMemGetInfo", returns = { total = "16 gib" } }'
    )
    text = text.replace("= 1,", '= "1",').replace("1024", '"16Gi"').replace("\n", "\r\n")
    path = quotarig.write_file(text.encode("utf-8-sig"), "Ordner ü/场景 1.toml")
    result = quotarig.run(path, "--junit", "report.xml")
    assert result.returncode == 0, result.stdout + result.stderr
    assert list(result.scenario["pods"]) == [name]
    suite = ElementTree.parse(quotarig.directory / "report.xml").find("testsuite")
    assert suite.get("name") == "场景 1"
    assert suite.find("testcase").get("name").startswith(name)
