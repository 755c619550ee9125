"""Writes the figures of `falx bench --json` into Markdown pages, as tables and charts.

A page marks each place with `<!-- figures: SUITE BACKEND -->` and `<!-- end -->`. A place for which
the JSON lacks rows stays as it is, so runs on different machines can fill one page.
"""

import argparse
import json
import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean

import matplotlib
from matplotlib.figure import Figure

PLACE = re.compile(r"(<!-- figures: (\w+) (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
ROW_NAME = re.compile(r"^\| `?(\w+)", re.MULTILINE)
CHARTED = {"workloads", "graphs"}


@dataclass
class Row:
    name: str
    unit: str
    machine: str
    falx: float
    plain: float | None
    peers: dict[str, float] = field(default_factory=dict)

    @property
    def ratio(self) -> float | None:
        """How many times as much the best peer costs."""
        if not self.peers or self.falx <= 0:
            return None
        return min(self.peers.values()) / self.falx or None


Suite = dict[str, Row]


def read_suites(paths: list[Path]) -> dict[tuple[str, str], Suite]:
    """By suite and back end, for the first device of each. A later file's row replaces an earlier's."""
    suites: dict[tuple[str, str], Suite] = {}
    for path in paths:
        try:
            for key, suite in parse_run(path.read_bytes()).items():
                suites.setdefault(key, {}).update(suite)
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise SystemExit(
                f"cannot use {path} as the output of 'falx bench --json': {error}"
            ) from error
    return suites


def parse_run(text: bytes) -> dict[tuple[str, str], Suite]:
    suites: dict[tuple[str, str], Suite] = {}
    for entry in json.loads(text):
        backend, number = entry["device"].split(":")
        if entry.get("scale", 1) != 1:
            raise ValueError(f"{entry['name']} was run with --scale")
        if number != "0":
            continue
        machine = f"{entry['device_name']}, {entry['compute_units']} compute units"
        row = Row(
            entry["name"],
            entry["unit"],
            machine,
            float(entry["falx_cost"]),
            entry.get("plain_cost"),
        )
        row = suites.setdefault((entry["suite"], backend), {}).setdefault(row.name, row)
        if entry["peer"]:
            row.peers[entry["peer"]] = float(entry["peer_cost"])
    return suites


def figure(number: float | None, suffix: str = "") -> str:
    """To three figures, without an exponent."""
    if number is None:
        return "-"
    decimals = 2 - math.floor(math.log10(number)) if 0 < number < 100 else 0
    return f"{number:,.{decimals}f}{suffix}"


def table(suite: Suite) -> str:
    rows = suite.values()
    columns = {
        "row": [f"`{row.name}`" for row in rows],
        "unit": [row.unit for row in rows],
        "falx": [figure(row.falx) for row in rows],
    }
    for peer in dict.fromkeys(peer for row in rows for peer in row.peers):
        columns[peer] = [figure(row.peers.get(peer)) for row in rows]
    if any(row.ratio for row in rows):
        columns["best / falx"] = [figure(row.ratio, "x") for row in rows]
    if any(row.plain for row in rows):
        gains = (row.plain and row.plain / row.falx for row in rows)
        columns["plain / falx"] = [figure(gain, "x") for gain in gains]
    rule = ["---", "---"] + ["---:"] * (len(columns) - 2)
    lines = [list(columns), rule, *zip(*columns.values(), strict=True)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def ratios(suite: Suite) -> dict[str, float]:
    return {name: row.ratio for name, row in suite.items() if row.ratio}


def summary(suite: Suite) -> str:
    found = ratios(suite)
    worst = min(found, key=found.__getitem__)
    return (
        f"Over {len(found)} rows the geometric mean is "
        f"**{figure(geometric_mean(found.values()), 'x')}**, "
        f"and the worst is `{worst}` at {figure(found[worst], 'x')}."
    )


def draw(path: Path, title: str, series: dict[str, dict[str, float]]) -> None:
    """Bars that start at 1x on a logarithmic axis, so that a loss points left."""
    names = list(dict.fromkeys(name for found in series.values() for name in found))
    chart = Figure((8, 1.4 + 0.15 * len(names) * (len(series) + 0.5)), layout="tight")
    axes = chart.subplots()
    height = 0.8 / len(series)
    for index, (label, found) in enumerate(series.items()):
        bars = axes.barh(
            [names.index(name) - 0.4 + (index + 0.5) * height for name in found],
            [ratio - 1 for ratio in found.values()],
            height,
            left=1,
            label=f"{label}: geometric mean {figure(geometric_mean(found.values()), 'x')}",
        )
        labels = [figure(ratio, "x") for ratio in found.values()]
        axes.bar_label(bars, labels, padding=2, fontsize=7)

    every = [1.0, *(ratio for found in series.values() for ratio in found.values())]
    margin = 1.1 * (max(every) / min(every)) ** 0.08
    axes.set_xscale("log", base=2)
    axes.set_xlim(min(every) / margin, max(every) * margin)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel("the best peer's time divided by falx's")
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.grid(axis="x", alpha=0.3)
    axes.set_axisbelow(True)
    axes.set_title(title, pad=28)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "falx"}):
        chart.savefig(path, metadata={"Date": None})


def fill_page(page: Path, suites: dict[tuple[str, str], Suite]) -> None:
    def fill(place: re.Match[str]) -> str:
        opening, name, backend, closing = place.groups()
        suite = suites.get((name, backend))
        if not suite:
            return place[0]
        if lost := sorted(set(ROW_NAME.findall(place[0])) - {"row", *suite}):
            print(
                f"{page}: {name} on {backend} stays, since the run lacks {', '.join(lost)}. "
                "Give a run with those too, or delete their lines."
            )
            return place[0]
        machine = next(iter(suite.values())).machine
        parts = [f"{machine}:", table(suite)]
        if name.endswith("workloads") and ratios(suite):
            parts.append(summary(suite))
        if name in CHARTED and ratios(suite):
            series = {"C API": ratios(suite)}
            if in_sycl := ratios(suites.get((f"sycl_{name}", backend), {})):
                series["SYCL"] = {
                    row.removeprefix("sycl_"): ratio for row, ratio in in_sycl.items()
                }
            image = page.with_name(f"{name}-{backend}.svg")
            draw(image, f"{name.capitalize()} on {machine}", series)
            parts.insert(0, f"![The ratios of the next table]({image.name})")
        print(f"{page}: {name} on {backend}")
        return "\n\n".join([opening.rstrip(), *parts, closing])

    before = page.read_text(encoding="utf-8")
    after = PLACE.sub(fill, before)
    if after != before:
        page.write_text(after, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, help="from 'falx bench --json'")
    parser.add_argument(
        "--pages",
        type=Path,
        default=Path(__file__).resolve().parent.parent / "docs",
        help="the folder of pages; by default docs/",
    )
    arguments = parser.parse_args()
    if not arguments.pages.is_dir():
        parser.error(f"{arguments.pages} is no folder")
    suites = read_suites(arguments.runs)
    for page in sorted(arguments.pages.glob("*.md")):
        fill_page(page, suites)


if __name__ == "__main__":
    main()
