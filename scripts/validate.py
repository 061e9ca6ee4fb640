"""Runs scenarios/validation, and prints the model's predictions beside the published values."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import tomllib

SCENARIOS_DIR = Path(__file__).resolve().parents[1] / "scenarios/validation"
TOLERANCE_PERCENT = 15  # a point with a larger error is a miss
MAX_MEDIAN_ERROR = 5
MIN_PERCENT_WITHIN = 90
MAX_UNFITTED_MEDIAN_ERROR = 10
TIME_UNITS = ("ms", "x time")  # inversely proportional to the share


@dataclass(frozen=True)
class Point:
    file: Path
    description: str
    source: str
    gpu: str
    unit: str
    name: str
    published: float
    predicted: float

    @property
    def error(self) -> float:
        return 100 * (self.predicted / self.published - 1)

    @property
    def is_fitted(self) -> bool:
        return self.file.parent.name != "unfitted"


class RunError(Exception):
    pass


def group_points(points: Iterable[Point], key: Callable[[Point], str]) -> dict[str, list[Point]]:
    groups: dict[str, list[Point]] = {}
    for point in points:
        groups.setdefault(key(point), []).append(point)
    return groups


def parse_point(result: dict[str, Any]) -> Point:
    """Converts a cell's result to a Point.

    The first `share` check is the measurement. The second, or 100 if there is none, is the share
    that corresponds to the source's `reference` value.
    """
    file = Path(result["file"])
    matrix = tomllib.loads(file.read_text(encoding="utf-8"))["matrix"]
    (source,) = matrix["source"]
    (row,) = (row for row in matrix["point"] if result["name"].endswith(f"point={row['name']}]"))
    shares = [check["value"] for check in result["checks"] if check["metric"] == "share"]
    if not shares or not all(shares):
        raise RunError(f"{result['name']} has no nonzero share: {result['message']}")
    ratio = shares[0] / (shares[1] if len(shares) > 1 else 100)
    return Point(
        file=file,
        description=result["description"],
        source=source["name"],
        gpu=source["gpu"],
        unit=source["unit"],
        name=row["name"],
        published=row["published"],
        predicted=source["reference"] * (1 / ratio if source["unit"] in TIME_UNITS else ratio),
    )


def run_scenarios(quotarig: Path) -> list[Point]:
    with tempfile.TemporaryDirectory(prefix="validate-") as directory:
        report = Path(directory, "results.json")
        command = [str(quotarig.absolute()), "run", str(SCENARIOS_DIR), "--json", str(report)]
        process = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
        if process.returncode not in (0, 1):  # a failed check still reports its value
            raise RunError(
                f"{quotarig} exited with status {process.returncode}: "
                f"{process.stderr or process.stdout}"
            )
        results = json.loads(report.read_text(encoding="utf-8"))["scenarios"]
    return [parse_point(result) for result in results]


def compute_median_error(points: Sequence[Point]) -> float:
    return statistics.median(abs(point.error) for point in points)


def compute_percent_within(points: Sequence[Point]) -> float:
    return 100 * sum(abs(point.error) <= TOLERANCE_PERCENT for point in points) / len(points)


def format_summary(label: str, points: Sequence[Point]) -> str:
    return (
        f"{label:<24}{len(points):>3} points, median error {compute_median_error(points):4.1f} %, "
        f"{compute_percent_within(points):3.0f} % within {TOLERANCE_PERCENT} %"
    )


def print_points(points: Sequence[Point]) -> None:
    for source, source_points in group_points(points, lambda point: point.source).items():
        print(f"{source:<36}{'published':>10}{'predicted':>11}{'error':>9}")
        for rows in group_points(source_points, lambda point: str(point.file)).values():
            print(f"  {rows[0].description} ({rows[0].gpu}, {rows[0].unit})")
            for row in rows:
                predicted = f"{row.predicted:.{0 if row.predicted >= 1000 else 3}f}"
                miss = "  miss" if abs(row.error) > TOLERANCE_PERCENT else ""
                columns = f"{row.published:>10g}{predicted:>11}{row.error:>+7.1f} %"
                print(f"    {row.name:<32}{columns}{miss}")
        print(format_summary(f"  {source}", source_points), end="\n\n")


PANEL_WIDTH, PANEL_HEIGHT, COLUMN_COUNT = 250, 190, 4
PLOT_LEFT, PLOT_RIGHT, PLOT_TOP, PLOT_BOTTOM = 48, 232, 44, 158
HEADER_HEIGHT = 36
PUBLISHED_STYLE = 'r="4" fill="#d55e00"'
PREDICTED_STYLE = 'r="2" fill="#0072b2"'
LINE_STYLE = 'fill="none" stroke="#0072b2" stroke-width="1.5"'
# A point of a curve is named "SERIES, N UNIT" or "N UNIT".
CURVE_POINT_PATTERN = re.compile(r"(?:(?P<series>.+), )?(?P<x>\d+) (?P<unit>CU|%)s?")


def format_text(x: float, y: float, content: str, anchor: str = "start", size: int = 11) -> str:
    attributes = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" font-size="{size}"'
    return f"<text {attributes}>{escape(content)}</text>"


def round_up(number: float) -> float:
    step = float(f"1e{f'{number:e}'.split('e')[1]}")
    return next(step * k for k in (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10) if step * k >= number)


def draw_panel(title: str, x_unit: str, curve: Sequence[tuple[int, Point]]) -> list[str]:
    first = curve[0][1]
    max_x = round_up(curve[-1][0])
    max_y = round_up(max(max(point.published, point.predicted) for _, point in curve))

    def to_pixels(x: float, y: float) -> tuple[float, float]:
        pixel_x = PLOT_LEFT + x / max_x * (PLOT_RIGHT - PLOT_LEFT)
        return round(pixel_x, 1), round(PLOT_BOTTOM - y / max_y * (PLOT_BOTTOM - PLOT_TOP), 1)

    def format_circle(x: float, y: float, style: str) -> str:
        return '<circle cx="{}" cy="{}" {}/>'.format(*to_pixels(x, y), style)

    shapes = [
        format_text(PLOT_LEFT, 18, title, size=12),
        format_text(PLOT_LEFT, 33, f"{first.gpu}: {first.unit} by {x_unit}", size=10),
    ]
    for fraction in (0, 0.5, 1):
        x, y = to_pixels(fraction * max_x, fraction * max_y)
        shapes.append(f'<path d="M{PLOT_LEFT} {y}H{PLOT_RIGHT}" stroke="#ddd"/>')
        shapes.append(format_text(PLOT_LEFT - 6, y + 4, f"{fraction * max_y:g}", "end"))
        shapes.append(format_text(x, PLOT_BOTTOM + 16, f"{fraction * max_x:g}", "middle"))
    shapes += [format_circle(x, point.published, PUBLISHED_STYLE) for x, point in curve]
    line = " ".join("{},{}".format(*to_pixels(x, point.predicted)) for x, point in curve)
    shapes.append(f'<polyline points="{line}" {LINE_STYLE}/>')
    return shapes + [format_circle(x, point.predicted, PREDICTED_STYLE) for x, point in curve]


def draw_svg(points: Sequence[Point]) -> str:
    """Returns an SVG with one panel for each series of three or more points."""
    curves: dict[tuple[str, str], list[tuple[int, Point]]] = {}
    for point in points:
        if match := CURVE_POINT_PATTERN.fullmatch(point.name):
            title = ": ".join(filter(None, (point.file.stem, match["series"])))
            title += "" if point.is_fitted else " (unfitted)"
            unit = "CUs" if match["unit"] == "CU" else "duty in %"
            curves.setdefault((title, unit), []).append((int(match["x"]), point))
    panels = [
        draw_panel(title, unit, sorted(curve, key=lambda pair: pair[0]))
        for (title, unit), curve in curves.items()
        if len(curve) >= 3
    ]
    width = COLUMN_COUNT * PANEL_WIDTH
    height = HEADER_HEIGHT + -(-len(panels) // COLUMN_COUNT) * PANEL_HEIGHT
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" fill="#222">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        f'<circle cx="52" cy="18" {PUBLISHED_STYLE}/>{format_text(62, 22, "published", size=13)}',
        f'<path d="M140 18h24" {LINE_STYLE}/><circle cx="152" cy="18" {PREDICTED_STYLE}/>',
        format_text(170, 22, "simulated", size=13),
    ]
    for index, shapes in enumerate(panels):
        row, column = divmod(index, COLUMN_COUNT)
        origin = f"{column * PANEL_WIDTH} {HEADER_HEIGHT + row * PANEL_HEIGHT}"
        lines.append(f'<g transform="translate({origin})">{"".join(shapes)}</g>')
    return "\n".join([*lines, "</svg>", ""])


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Exits with 1 if a target is missed, and 2 if it cannot run."
    )
    parser.add_argument("--quotarig", type=Path, required=True, help="the program to run")
    parser.add_argument(
        "--svg", type=Path, help="output SVG (default: validation.svg beside the bin directory)"
    )
    options = parser.parse_args()
    svg_path = options.svg or options.quotarig.absolute().parent.parent / "validation.svg"
    try:
        points = run_scenarios(options.quotarig)
        svg_path.write_text(draw_svg(points), encoding="utf-8")
    except (OSError, RunError) as error:
        print(f"validate: {error}", file=sys.stderr)
        return 2

    fitted = [point for point in points if point.is_fitted]
    unfitted = [point for point in points if not point.is_fitted]
    print("Points that the model was fitted to\n")
    print_points(fitted)
    print("Points that it was not fitted to\n")
    print_points(unfitted)
    print(format_summary("Fitted", fitted))
    print(format_summary("Fitted, on MI300X", [point for point in fitted if point.gpu == "mi300x"]))
    print(format_summary("Not fitted", unfitted))
    print(f"The curves are in {svg_path}")
    is_met = (
        compute_median_error(fitted) <= MAX_MEDIAN_ERROR
        and compute_percent_within(fitted) >= MIN_PERCENT_WITHIN
        and compute_median_error(unfitted) <= MAX_UNFITTED_MEDIAN_ERROR
    )
    print(
        f"The targets are {'met' if is_met else 'MISSED'}: "
        f"a median of at most {MAX_MEDIAN_ERROR} % "
        f"and {MIN_PERCENT_WITHIN} % within {TOLERANCE_PERCENT} %; "
        f"where not fitted, {MAX_UNFITTED_MEDIAN_ERROR} %"
    )
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
