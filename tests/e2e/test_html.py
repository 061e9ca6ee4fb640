"""The --html report, rendered in Chromium."""

import json
import re

import pytest
from browser import Browser, find_chromium
from conftest import SCENARIOS_DIR, SOURCE_DIR, format_expect, format_pod

DOCS_SCENARIO = SOURCE_DIR / "docs/guides/timeline.toml"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if not find_chromium():
        pytest.skip("there is no chromium on PATH or in QUOTARIG_CHROMIUM")
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def page(chromium):
    chromium.errors.clear()
    yield chromium
    assert chromium.errors == []


def run_and_open_report(quotarig, page, *arguments):
    result = quotarig.run("--html", "page.html", *arguments)
    assert result.returncode in (0, 1), result.stderr
    page.open_file(quotarig.directory / "page.html")
    return result


def get_pixel(page, selector, x_fraction):
    """Returns the RGBA color at `x_fraction` of the canvas's width and half of its height."""
    # Read from a copy, because Chromium logs a warning if a canvas is read back twice.
    script = f"""{{
        const copy = new OffscreenCanvas(1, 1).getContext("2d");
        copy.drawImage(e, Math.round(-{x_fraction} * e.width), -e.height / 2);
        return [...copy.getImageData(0, 0, 1, 1).data];
    }}"""
    return page.evaluate_for_each(selector, script)[0]


def test_failed_checks_are_listed_first(quotarig, page):
    run_and_open_report(quotarig, page, DOCS_SCENARIO)
    assert page.get_texts("h1 .badge") == ["✕ failed", "Simulated"]
    (failure,) = page.get_texts("header + section .failure")
    assert "trainer share from 500ms window 250ms" in failure
    assert "timeline.toml:43" in failure
    assert "expected: at least 40%" in failure
    assert page.get_texts(".merged") == []


def test_cursor_shows_cus_share_and_memory(quotarig, page):
    (check,) = (
        check_result
        for check_result in run_and_open_report(quotarig, page, DOCS_SCENARIO).scenario["checks"]
        if check_result["metric"]
    )
    page.send_mouse_event("Moved", "canvas", 0.1)
    assert page.get_texts(".key li") == ["Atrainer152 CUs", "152 CUs free"]
    assert page.get_texts(".memory .reading") == ["24 GiB", ""]
    page.send_mouse_event("Moved", "canvas", 0.625)
    assert page.get_texts(".xcds .shared") == ["2"] * 152
    assert page.get_texts(".xcds .held") == ["B"] * 152
    assert page.get_texts(".memory .reading") == ["60 GiB", "10 GiB"]
    assert float(page.get_texts(".share .reading")[0][:-1]) == pytest.approx(
        check["value"], abs=0.5
    )
    assert page.get_texts(".lane .reading")[0].startswith("gemm, ")
    assert page.get_texts("h4 .dim") == ["64 GiB, 50% by CU mask", "16 GiB, 25% not enforced"]


def test_cus_are_grouped_by_xcd_and_shader_engine(quotarig, page):
    run_and_open_report(
        quotarig, page, SCENARIOS_DIR / "scheduling/disjoint-masks-can-overlap.toml"
    )
    assert len(page.get_texts(".xcd")) == 8
    first_engine = page.evaluate_for_each(".xcd .engine:nth-of-type(1) .cu", "e.title")[:2]
    assert first_engine == ["CU 0: low, high (outside its mask)", "CU 32: high (outside its mask)"]
    assert page.get_texts(".key li")[0] == "Alow156 CUs, 152 outside its mask"


def test_drag_key_and_button_change_zoom(quotarig, page):
    run_and_open_report(quotarig, page, DOCS_SCENARIO)
    assert get_pixel(page, ".c1 .memory canvas", 0.1) == [0, 0, 0, 0]
    page.drag("canvas", 0.55, 0.75)
    assert float(page.get_texts(".toolbar .span")[0].split()[0]) == pytest.approx(400, abs=3)
    assert get_pixel(page, ".c1 .memory canvas", 0.1) != [0, 0, 0, 0]
    page.send_command("Input.dispatchKeyEvent", type="keyDown", key="w")
    assert float(page.get_texts(".toolbar .span")[0].split()[0]) == pytest.approx(200, abs=2)
    page.click(".buttons :last-child")
    assert page.get_texts(".toolbar .span") == ["2 s in view"]


def test_color_scheme_change_redraws_canvases(quotarig, page):
    run_and_open_report(quotarig, page, DOCS_SCENARIO)
    background_reds = []
    for scheme in ("dark", "light"):
        feature = {"name": "prefers-color-scheme", "value": scheme}
        page.send_command("Emulation.setEmulatedMedia", features=[feature])
        background_reds.append(get_pixel(page, ".memory canvas", 0.003)[0])
    assert background_reds[0] < 64 < 192 < background_reds[1]


def test_navigation_sorts_selects_and_filters_scenarios(quotarig, page):
    text = "[matrix]\ncus = [76, 1, 100]\n" + format_pod() + format_expect("cus", 'min = "${cus}"')
    run_and_open_report(quotarig, page, quotarig.write_file(text))
    assert page.get_texts("nav a") == ["✕s[cus=100]", "✓s[cus=76]", "✓s[cus=1]"]
    assert page.get_texts("h1 bdi") == ["s[cus=100]"]
    page.click("nav a:last-child")
    assert (page.get_texts("h1 bdi"), page.get_texts(".failure")) == (["s[cus=1]"], [])
    page.click("nav input")
    page.send_command("Input.insertText", text="76")
    assert page.get_texts("nav a") == ["✓s[cus=76]"]


def test_names_are_escaped(quotarig, page):
    name = '</script><img src=x onerror="console.log(1)"><!--\\&amp;\u202e'
    key = json.dumps(name.replace("/", ""))
    text = f'description = {json.dumps(name)}\n[kernel.{key}]\ntime = "1s"\n'
    text += format_pod(steps=f"{{ launch = {key} }}")
    text += format_pod("q", command=["sh", "-c", r"printf '<b>\377</script>'; exit 1"])
    run_and_open_report(quotarig, page, quotarig.write_file(text, "<b>'&\udcff.toml"))
    escaped_name = name.replace("\u202e", "\\u202e")
    assert page.get_texts("h1 bdi") == ["<b>'&\ufffd"]
    assert page.get_texts("header p")[0] == escaped_name
    assert page.get_texts("details pre") == ["<b>\ufffd</script>"]
    page.send_mouse_event("Moved", "canvas", 0.5)
    assert page.get_texts(".lane .reading")[0].startswith(escaped_name.replace("/", ""))
    assert page.get_texts("img, main b") == []


def test_downsampling_preserves_memory_peaks_and_kernel_totals(quotarig, page):
    allocation_steps = (
        '{{ call = "hipMalloc", size = "{}", as = "b" }}, {{ call = "hipFree", of = "b" }}'
    )
    peaks = range(100, 108)
    # Different counts put the peaks at different offsets within the merged intervals.
    steps = "".join(
        f'{{ play = "churn", count = {n} }}, {allocation_steps.format(n << 20)}, ' for n in peaks
    )
    steps += '{ launch = "k", count = 9000 }'
    # Each of the 40 runs gets 1/40 of the page's size budget.
    text = (
        f'[kernel.k]\ntime = "5us"\n[sequence.churn]\nsteps = [{allocation_steps.format("2MiB")}]\n'
    )
    quotarig.write_file(
        text + format_pod(steps=steps) + format_expect("kernels", "max = 0"), "suite/long.toml"
    )
    quotarig.write_file(
        f"[matrix]\nn = {list(range(39))}\n" + format_pod("p${n}"), "suite/short.toml"
    )
    run_and_open_report(quotarig, page, "suite")
    (note,) = page.get_texts(".merged")
    assert re.fullmatch("Kernels are merged into blocks of up to .* highest level in each .*", note)
    (client,) = page.evaluate("readJsonElement('run-0').gpus[0].users")
    blocks = client["lanes"][0]["blocks"]
    assert 1000 < len(blocks) / 6 <= 5000
    assert (sum(blocks[4::6]), sum(blocks[3::6])) == (9000, 9000 * 5000)
    assert len(client["memory"]) / 2 <= 1250
    assert [size >> 20 for size in client["memory"][1::2] if size > 2 << 20] == list(peaks)


def test_exec_writes_html_report(quotarig, page):
    assert (
        quotarig.exec("--gpucores", "25", "--html", "page.html", "--", "sleep", "1").returncode == 0
    )
    page.open_file(quotarig.directory / "page.html")
    assert len(page.get_texts(".xcds .held")) == 76


def test_empty_shard_writes_html_report(quotarig, page):
    run_and_open_report(quotarig, page, quotarig.write_file(format_pod()), "--shard", "2/2")
    assert page.get_texts("main") == ["There is no scenario here."]


def test_unobservable_hardware_metrics_are_shown_as_unknown(quotarig, page, amd_hip):
    """As in test_hardware.py, the hardware backend runs on a simulated GPU."""
    text = '[kernel.k]\ntime = "1ms"\n' + format_pod(steps='{ launch = "k", for = "1s" }')
    text += format_pod("foreign", command=["sleep", "1"])
    quotarig.env["XDG_CACHE_HOME"] = str(quotarig.directory / "cache")
    outer_arguments = ["exec", "--hip", amd_hip, "--interposer", "none", "--compute", "none", "--"]
    inner_command = [
        "run",
        "--backend",
        "hardware",
        "--html",
        "page.html",
        quotarig.write_file(text),
    ]
    result = quotarig.invoke(*outer_arguments, *quotarig.command, *inner_command)
    assert result.returncode == 0, result.stdout + result.stderr
    page.open_file(quotarig.directory / "page.html")
    assert page.get_texts(".badge.source") == ["No real device"]
    page.send_mouse_event("Moved", "canvas", 0.5)
    assert page.get_texts(".c1 .reading") == ["unknown", "unknown"]
    assert 20 < float(page.get_texts(".c0 .share .reading")[0][:-1]) < 40
    assert page.get_texts(".key .dim") == ["76 CUs", "76 CUs booked; those used are unknown"]
