"""The model against published measurements, through scripts/validate.py."""

import re
import subprocess
from xml.etree import ElementTree

import pytest
from conftest import BUILD_DIR, PYTHON, SOURCE_DIR

PAGE = (SOURCE_DIR / "docs/measurements/validation.md").read_text()
SUMMARY = re.compile(r"^(\S.*?) +(\d+) points, median error +(\S+) %, +(\d+) % within", re.M)


def run_validation(quotarig, svg_path):
    command = [
        PYTHON,
        SOURCE_DIR / "scripts/validate.py",
        "--quotarig",
        quotarig,
        "--svg",
        svg_path,
    ]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def validation_output(tmp_path_factory):
    svg_path = tmp_path_factory.mktemp("validation") / "curves.svg"
    result = run_validation(BUILD_DIR / "bin/quotarig", svg_path)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout, svg_path


def test_model_error_matches_documentation(validation_output):
    rows = SUMMARY.findall(validation_output[0])
    assert [row[0] for row in rows] == ["Fitted", "Fitted, on MI300X", "Not fitted"]
    assert int(rows[1][1]) >= 40
    for label, points, median, percent_within in rows:
        documented = re.search(rf"^\| {label} \| {points} \| (\S+) % \| (\d+) % \|$", PAGE, re.M)
        assert documented, label
        assert float(median) == pytest.approx(float(documented[1]), abs=0.25)
        assert int(percent_within) >= int(documented[2])


def test_documentation_lists_every_outlier(validation_output):
    misses = re.findall(r"^    (\S.*?)  +(\S+) +\S+ +\S+ %  miss$", validation_output[0], re.M)
    assert misses
    for name, published in misses:
        assert re.search(rf"^\|.*{re.escape(name)} \| {re.escape(published)} ", PAGE, re.M), name


def test_documented_plot_matches_model(validation_output):
    def read_circle_heights(path):
        return [
            float(circle.get("cy")) for circle in ElementTree.parse(path).findall(".//{*}circle")
        ]

    actual_heights = read_circle_heights(validation_output[1])
    assert len(actual_heights) > 100
    assert actual_heights == pytest.approx(
        read_circle_heights(SOURCE_DIR / "docs/measurements/validation.svg"), abs=1.5
    )


def test_missing_executable_is_an_error(tmp_path):
    result = run_validation(tmp_path / "absent", tmp_path / "curves.svg")
    assert (result.returncode, result.stdout) == (2, "")
    assert "absent" in result.stderr
