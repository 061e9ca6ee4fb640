"""The keys of `[[node]]`, and the events that inject faults into GPUs and processes."""

import pytest
from conftest import format_expect, format_pod

KERNEL = '[kernel.k]\ntime = "10ms"\n'
BUSY_SCENARIO = KERNEL + format_pod(steps='{ launch = "k", for = "2s" }')


def format_event(*lines, at="1s"):
    return "\n".join(["[[event]]", f'at = "{at}"', *lines, ""])


def format_idle_pod(name, start="0s", gpus=1):
    return f'[[pod]]\nname = "{name}"\nstart = "{start}"\nlimits = {{ "amd.com/gpu" = {gpus} }}\n'


def get_failure_messages(result):
    return [check["message"] for check in result["checks"] if check["status"] == "failed"]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ('[[node]]\npartition = "TPX"', "SPX, DPX, QPX, CPX"),
        ('[[node]]\nmodel = "rx7900xtx"\npartition = "CPX"', "rx7900xtx has no partition modes"),
        (
            '[[node]]\npartition = "DPX"\nmemory_partition = "NPS4"',
            "does not divide the 2 compute partitions",
        ),
        ("[[node]]\ngpus = 2\nhip_order = [1, 1]", "lists GPU 1 twice"),
        ("[[node]]\ngpus = 2\nhip_order = [1]", "each of the node's 2 GPUs"),
        ("[[node]]\nrocm = 7.10", "needs quotes"),
        ('[[node]]\nrocm = "4.5"', "ROCm 5, 6 or 7"),
        ('[[node]]\nrocm = "6.x"', "ROCm 5, 6 or 7"),
        ('[[node]]\nmodel = "absent.toml"', "No such file"),
        ("[[node]]\nregister = '[]'\npartition = \"CPX\"", "register"),
        ('[[event]]\nat = "1s"\nlose = "n0-gpu9"', "n0-gpu0"),
        ('[[event]]\nat = "1s"\nkill = "p"\nlose = "*"', "kill"),
        ('[[event]]\nat = "1s"\nlose = "*"\nfor = "1s"', "delay, reset or throttle"),
        ('[[event]]\nat = "1s"\nthrottle = "*"', "needs clock_mhz"),
        ('[[event]]\nat = "1s"\nthrottle = "*"\nclock_mhz = 2100', "below the 2100 MHz"),
        ('[[event]]\nat = "1s"\nfail = "p"', "needs call"),
        ('[[event]]\nat = "1s"\nfail = "p"\ncall = "malloc"', "starts with hip"),
        ('[[event]]\nat = "1s"\nfail = "p"\ncall = "hipInit"\nstatus = "hipSuccess"', "an error"),
        ('[[node]]\nmodel = "rx7800xt"\n[[event]]\nat = "1s"\necc = "*"', "has no ECC"),
    ],
    ids=range(19),
)
def test_invalid_node_or_event_key_is_rejected_with_line_number(quotarig, text, expected_message):
    text = BUSY_SCENARIO + text
    result = quotarig.run_scenario(text)
    assert result.returncode == 2
    assert f"s.toml:{len(text.splitlines()) + 1}:" in result.stderr
    assert expected_message in result.stderr


@pytest.mark.parametrize(
    ("keys", "count", "cus", "mib"),
    [
        ('model = "mi300x"\npartition = "DPX"\nmemory_partition = "NPS2"', 4, 152, 98296),
        ('model = "mi300x"\npartition = "QPX"', 8, 76, 49148),
        ('model = "mi300x"\npartition = "CPX"\nmemory_partition = "NPS4"', 16, 38, 24574),
        ('model = "mi300a"\npartition = "TPX"\nmemory_partition = "NPS4"', 6, 76, 43690),
        ('model = "mi355x"\npartition = "CPX"', 16, 32, 36862),
    ],
)
def test_partition_mode_determines_devices_of_two_packages(quotarig, keys, count, cus, mib):
    text = (
        f"[[node]]\ngpus = 2\n{keys}\n"
        + format_idle_pod("all", gpus=count)
        + format_idle_pod("more")
    )
    pods = quotarig.run_scenario(text).scenario["pods"]
    devices = pods["all"]["devices"]
    assert [(device["cus"], device["memory_mib"]) for device in devices] == [(cus, mib)] * count
    assert pods["more"]["phase"] == "Pending"


def test_fault_affects_all_partitions_of_one_package(quotarig):
    node = '[[node]]\ngpus = 2\npartition = "DPX"\n'
    text = (
        node
        + format_event('lose = "n0-gpu3"', at="0s")
        + format_idle_pod("a", gpus=2)
        + format_idle_pod("b")
    )
    pods = quotarig.run_scenario(text).scenario["pods"]
    assert sorted(device["id"] for device in pods["a"]["devices"]) == ["n0-gpu0", "n0-gpu1"]
    assert "CardNotHealth" in pods["b"]["reasons"]


@pytest.mark.parametrize(
    ("events", "pending_s"),
    [
        (format_event('reset = "*"'), 0.5),
        (format_event('reset = "*"', 'for = "5s"') + format_event('reset = "*"', at="2s"), 4.5),
        (format_event('ecc = "*"') + format_event('reset = "*"', at="7s"), 6.5),
        (format_event('ecc = "*"', "correctable = true"), 0),
        (format_event('throttle = "*"', "clock_mhz = 500"), 0),
    ],
    ids=range(5),
)
def test_pod_is_placed_once_the_gpu_is_healthy(quotarig, events, pending_s):
    result = quotarig.run_scenario(events + format_idle_pod("p", start="1.5s")).scenario
    assert (result["status"], result["pods"]["p"]["metrics"]["pending_s"]) == ("passed", pending_s)


@pytest.mark.parametrize(
    ("events", "expected_message"),
    [
        (format_event('hang = "p"', at="3s"), "no kernel to hang"),
        (format_event('fail = "p"', 'call = "hipMaloc"'), "call 1 of hipMaloc"),
        (
            format_event('lose = "*"', at="3s") + format_event('reset = "*"', at="4s"),
            "already been lost",
        ),
    ],
    ids=range(3),
)
def test_event_with_no_effect_fails_the_scenario(quotarig, events, expected_message):
    (message,) = get_failure_messages(quotarig.run_scenario(BUSY_SCENARIO + events).scenario)
    assert expected_message in message


def test_hung_kernel_is_reported_as_deadlock(quotarig):
    result = quotarig.run_scenario(BUSY_SCENARIO + format_event('hang = "p"'))
    assert result.returncode == 1
    assert "p/main is blocked in a wait for the GPU" in result.stdout


def test_hung_kernel_holds_its_cus_until_its_process_is_killed(quotarig):
    cluster = '[cluster]\ncompute = "none"\n'
    neighbour = format_pod("q", steps='{ launch = "k", for = "6s" }')
    events = format_event('hang = "p"', at="0s") + format_event('kill = "p"', at="3s")
    share_checks = format_expect("share", 'from = "1s"\nto = "3s"\nmax = 60', "q") + format_expect(
        "share", 'from = "4s"\nto = "6s"\nmin = 95', "q"
    )
    text = (
        cluster
        + BUSY_SCENARIO
        + neighbour
        + events
        + share_checks
        + format_expect("kernels", "equals = 0")
    )
    assert get_failure_messages(quotarig.run_scenario(text).scenario) == []


def test_nth_call_is_counted_across_process_and_children(quotarig):
    succeeds = '{ call = "hipMalloc", size = 1 }'
    fails = '{ call = "hipMalloc", size = 1, expect = "hipErrorNotReady" }'
    text = format_pod(
        steps=f"{succeeds}, {{ fork = [{succeeds}, {fails}] }}, {succeeds}"
    ) + format_event(
        'fail = "p"', 'call = "hipMalloc"', "nth = 3", 'status = "hipErrorNotReady"', at="0s"
    )
    assert get_failure_messages(quotarig.run_scenario(text).scenario) == []


def test_process_started_after_gpu_loss_sees_no_device(quotarig):
    steps = '{ sleep = "2s" }, { call = "hipInit", expect = "hipErrorNoDevice" }'
    assert (
        get_failure_messages(
            quotarig.run_scenario(format_pod(steps=steps) + format_event('lose = "*"')).scenario
        )
        == []
    )


def test_process_started_after_uncorrectable_ecc_error_gets_error(quotarig):
    steps = '{ sleep = "2s" }, { launch = "k", expect = "hipErrorECCNotCorrectable" }'
    assert (
        get_failure_messages(
            quotarig.run_scenario(
                KERNEL + format_pod(steps=steps) + format_event('ecc = "*"')
            ).scenario
        )
        == []
    )
