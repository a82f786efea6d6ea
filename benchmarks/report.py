"""Renders the measurements as the tables and the chart of the performance page."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from cases import CASES, CONTENDERS, PEERS, RACES, SPECIAL
from figures import Figure
from goals import SPEEDUPS, STYLES, figures, race_title, speedup
from results import Record, Results

MARKER = "<!-- benchmarks/run.py writes everything below this line. -->"
_DETAILS = "contenders.md"
_PENNYLANE = "catalyst", "lightning.qubit", "default.qubit", "default.mixed"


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


def _races(results: Results) -> list[tuple[str, str, float]]:
    return [race for race in SPEEDUPS if race[0] in results.cases]


def _gains(results: Results, case: str, key: str) -> dict[str, float]:
    """The speed-up over the best peer, for each way in which the program was written."""
    gains = {style: speedup(results, case, key, style) for style in STYLES}
    return {style: gain for style, gain in gains.items() if not math.isnan(gain)}


def _best_peer(results: Results, case: str, key: str) -> tuple[float, str]:
    finished = [(r[key], who) for who, _, r in results.records(case, *PEERS) if key in r]
    return min(finished, default=(math.nan, "none"))


def _slower_at_first(results: Results) -> str:
    """The rows that a peer wins if there is only one call, since it has less to compile."""
    rows = []
    for case in (case for case, key, _ in _races(results) if key == "run"):
        (theirs, peer), ours = _best_peer(results, case, "first"), results.least(case, "first")
        if ours > theirs:
            gain = results.least(case, "run", peer) - results.least(case, "run")
            calls = str(1 + math.ceil((ours - theirs) / gain)) if gain > 0 else "never"
            rows.append([CASES[case].title, f"{seconds(theirs)}, `{peer}`", seconds(ours), calls])
    header = ["first call, with compiling", "best peer", "ketjit", "ahead from call"]
    return f"\n\n{_table(header, rows)}" if rows else ""


def _speedups(results: Results) -> str:
    rows = []
    for case, key, _ in _races(results):
        time, peer = _best_peer(results, case, key)
        row = [race_title(case, key), f"{seconds(time)}, `{peer}`"]
        gains = _gains(results, case, key)
        for style in STYLES:
            own = seconds(results.least(case, key, label=style))
            row.append(f"{own} (**{number(gains[style])}x**)" if style in gains else own)
        rows.append(row)
    return _table(["workload", "best peer", "ketjit, loops", "ketjit, unrolled"], rows)


def _slower_than(results: Results, least: Callable[[float], float]) -> Iterator[tuple[str, float]]:
    """The rows below a bound that follows from their goal, each with that goal."""
    for case, key, goal in _races(results):
        for style, gain in _gains(results, case, key).items():
            if gain < least(goal):
                yield f"{race_title(case, key)}, {style}: {number(gain)}x", goal


def _bound(figure: Figure) -> str:
    if math.isfinite(figure.at_least):
        return f"at least {figure.at_least:g}"
    return f"at most {figure.at_most:g}" if math.isfinite(figure.at_most) else ""


def _unfinished(results: Results) -> list[str]:
    return [
        f"{case.title}, {label}: {cells(record)[0].rstrip('.')}."
        for case in CASES.values()
        for _, label, record in results.records(case.name, "ketjit", "ketjit-avx2")
        if "answer" not in record and "skipped" not in record
    ]


def _measured(results: Results) -> list[Figure]:
    return [figure for figure in figures(results) if not math.isnan(figure.value)]


def _list(lines: Iterable[str], otherwise: str) -> str:
    return "\n".join(f"- {line}" for line in lines) or otherwise


def _results(results: Results) -> str:
    losses = [f"{row}; slower than the peer." for row, _ in _slower_than(results, lambda _: 1)]
    losses += [f"{f.title}: {number(f.value)}." for f in _measured(results) if f.is_loss]
    losses += _unfinished(results) + results.disagreements()
    others = _table(
        ["figure", "measured"],
        ([f.title, number(f.value)] for f in _measured(results) if not f.is_loss),
    )
    return (
        f"## Against the peers\n\n{_speedups(results)}\n\n## Where ketjit loses\n\n"
        f"{_list(losses, 'In no run after the first.')}{_slower_at_first(results)}\n\n"
        f"## Other figures\n\n{others}\n"
    )


def summary(results: Results) -> str:
    """For the console: the results, and every goal that is missed."""
    misses = [f"{row}; the goal is {goal}x." for row, goal in _slower_than(results, float)]
    misses += [
        f"{f.title}: {number(f.value)}; the goal is {_bound(f)}."
        for f in _measured(results)
        if not f.met
    ]
    return f"{_results(results)}\n## Missed goals\n\n{_list(misses, 'None.')}\n"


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

    bars = [
        (CASES[case].title, min(gains.values()), _best_peer(results, case, key)[1])
        for case, key, _ in _races(results)
        if key == "run" and (gains := _gains(results, case, key))
    ]
    canvas = Canvas(figsize=(9, 0.9 + 0.2 * len(bars)), layout="constrained")
    axes = canvas.subplots()
    for label, colour in (("against PennyLane", "#1f5fa8"), ("against a specialist", "#d9822b")):
        own = [bar for bar in bars if (bar[2] in _PENNYLANE) == (label == "against PennyLane")]
        places = range(len(axes.patches), len(axes.patches) + len(own))
        # On a log scale a bar starts at 1, so that a loss points left.
        drawn = axes.barh(
            places, [gain - 1 for _, gain, _ in own], left=1, color=colour, label=label
        )
        axes.bar_label(drawn, [f"{number(x)}x {peer}" for _, x, peer in own], padding=3, fontsize=8)
    bars.sort(key=lambda bar: bar[2] not in _PENNYLANE)
    axes.set_yticks(range(len(bars)), [title for title, *_ in bars])
    axes.legend(loc="upper right", fontsize=8, frameon=False)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.tick_params(axis="y", labelsize=8)
    axes.set(xscale="log", xlabel="times as fast as the best peer")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(x=0.25, y=0.01)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    canvas.savefig(path, dpi=110)


def write_page(results: Results, page: Path) -> None:
    """Replaces what follows the page's marker, and writes the chart and the details beside it."""
    chart = page.with_suffix(".png")
    draw(results, chart)
    introduction = page.read_text().partition(MARKER)[0] if page.exists() else ""
    machine = _table(
        ["", ""], ([k, str(v)] for k, v in (results.machine | results.versions).items())
    )
    page.write_text(
        f"{introduction}{MARKER}\n\n![Speed-ups over the best peer]({chart.name})\n\n"
        f"{_results(results)}\n## The machine\n\n{machine}\n\n"
        f"[Every contender]({_DETAILS}) has the times and the memory of each configuration.\n"
    )
    page.with_name(_DETAILS).write_text(f"# Every contender\n\n{MARKER}\n\n{_details(results)}\n")
