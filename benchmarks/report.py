"""Renders the measurements as the tables and the chart of the performance page."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from cases import CASES, CONTENDERS, PEERS, RACES, SPECIAL
from figures import Figure
from goals import SPEEDUPS, STYLES, figures, race_title, speedup
from results import Record, Results

MARKER = "<!-- benchmarks/run.py writes everything below this line. -->"


def number(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}" if math.isfinite(value) else "-"


def seconds(value: float) -> str:
    if math.isnan(value):
        return "-"
    scale, unit = (1, "s") if value >= 1 else (1e3, "ms") if value >= 1e-3 else (1e6, "µs")
    return f"{number(value * scale)} {unit}"


def cells(record: Record) -> list[str]:
    """The run time, compile time and peak memory of one record."""
    if "timeout" in record:
        return [f"unfinished after {record['timeout']:g} s", "-", "-"]
    if reason := record.get("error") or record.get("skipped"):
        return [reason.replace("|", "/"), "-", "-"]
    times = [seconds(record.get(key, math.nan)) for key in ("run", "compile")]
    return [*times, f"{number(record['memory'] / 2**20)} MiB"]


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _speedups(results: Results) -> tuple[str, list[str]]:
    rows, misses = [], []
    for case, key, goal in SPEEDUPS:
        if case not in results.cases:
            continue
        finished = [(r[key], who) for who, _, r in results.records(case, *PEERS) if key in r]
        time, peer = min(finished, default=(math.nan, "none"))
        row = [race_title(case, key), f"{seconds(time)}, `{peer}`"]
        for style in STYLES:
            gain = speedup(results, case, key, style)
            own = seconds(results.least(case, key, label=style))
            row.append(own if math.isnan(gain) else f"{own} (**{number(gain)}x**)")
            if gain < goal:
                verdict = "slower than the peer" if gain < 1 else f"the goal is {goal}x"
                misses.append(f"{row[0]}, {style}: {number(gain)}x; {verdict}.")
        rows.append([*row, f"{goal}x"])
    header = ["workload", "best peer", "ketjit, loops", "ketjit, unrolled", "goal"]
    return _table(header, rows), misses


def _bound(figure: Figure) -> str:
    if math.isfinite(figure.at_least):
        return f"at least {figure.at_least:g}"
    return f"at most {figure.at_most:g}" if math.isfinite(figure.at_most) else ""


def _unfinished(results: Results) -> list[str]:
    return [
        f"{case.title}, {label}: {cells(record)[0].rstrip('.')}."
        for case in CASES.values()
        for _, label, record in results.records(case.name, "ketjit", "ketjit-avx2")
        if "answer" not in record
    ]


def summary(results: Results) -> str:
    """The speed-ups, the other figures, and every goal that is missed."""
    table, misses = _speedups(results)
    measured = [figure for figure in figures(results) if not math.isnan(figure.value)]
    misses += [
        f"{f.title}: {number(f.value)}; the goal is {_bound(f)}." for f in measured if not f.met
    ]
    misses += _unfinished(results) + results.disagreements()
    others = _table(
        ["figure", "measured", "goal"], ([f.title, number(f.value), _bound(f)] for f in measured)
    )
    shortfalls = (
        "\n".join(f"- {miss}" for miss in misses) or "Every measured figure meets its goal."
    )
    return (
        f"## Against the peers\n\n{table}\n\n## Other figures\n\n{others}\n\n"
        f"## Where ketjit falls short\n\n{shortfalls}\n"
    )


def _details(results: Results) -> str:
    rows = []
    for case in (*RACES, *SPECIAL):
        title = case.title
        for contender in CONTENDERS:
            for _, label, record in results.records(case.name, contender):
                rows.append([title, f"`{contender}`", label, *cells(record)])
                title = ""
    return _table(["workload", "contender", "configuration", "run", "compile", "memory"], rows)


def draw(results: Results, path: Path) -> None:
    from matplotlib.figure import Figure as Canvas

    races = [race for race in SPEEDUPS if race[0] in results.cases]
    canvas = Canvas(figsize=(9, 1.4 + 0.42 * len(races)), layout="constrained")
    axes = canvas.subplots()
    for style, shift, color in zip(STYLES, (-0.19, 0.19), ("#1f5fa8", "#8fbbe8")):
        gains = [speedup(results, case, key, style) for case, key, _ in races]
        places = [i + shift for i in range(len(races))]
        # On a log scale a bar starts at 1, so that a loss points left.
        bars = axes.barh(places, [g - 1 for g in gains], 0.36, left=1, color=color, label=style)
        labels = ["" if math.isnan(gain) else number(gain) for gain in gains]
        axes.bar_label(bars, labels, padding=3, fontsize=8)
    goals = [goal for *_, goal in races]
    axes.scatter(goals, range(len(races)), 420, "#d1495b", marker="|", label="goal", zorder=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(races)), [race_title(case, key) for case, key, _ in races])
    axes.set(xscale="log", xlabel="times as fast as the best peer")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(x=0.08)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    canvas.legend(loc="outside upper right", ncols=3, frameon=False, markerscale=0.6)
    canvas.savefig(path, dpi=110)


def write_page(results: Results, page: Path) -> None:
    """Replaces what follows the marker in the page, and draws the chart beside it."""
    chart = page.with_suffix(".png")
    draw(results, chart)
    introduction = page.read_text().partition(MARKER)[0] if page.exists() else ""
    machine = _table(
        ["", ""], ([k, str(v)] for k, v in (results.machine | results.versions).items())
    )
    page.write_text(
        f"{introduction}{MARKER}\n\n![Speed-ups over the best peer]({chart.name})\n\n"
        f"{summary(results)}\n## The machine\n\n{machine}\n\n"
        f"## Every contender\n\n{_details(results)}\n"
    )
