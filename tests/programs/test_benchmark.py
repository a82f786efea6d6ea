"""The benchmark's bookkeeping, on made-up records, and one real measurement at a tiny size."""

import importlib
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture
def bench(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    modules = {n: importlib.import_module(n) for n in ("cases", "launch", "report", "results")}
    monkeypatch.setattr(modules["launch"], "BUILD", tmp_path)
    return SimpleNamespace(**modules, open=lambda: modules["results"].Results(tmp_path / "r.json"))


def record(run, answer=1.0, compiling=1.0):
    return {
        "run": run,
        "compile": compiling,
        "first": run + compiling,
        "memory": 0,
        "answer": [answer],
    }


def test_partial_runs_merge_and_a_lost_row_is_reported(bench, tmp_path):
    cases, case = bench.cases, bench.cases.CASES["chain4"]
    bench.open().add(case, cases.catalyst(True), record(3.0))
    bench.open().add(case, cases.lightning(), record(8.0))
    bench.open().add(case, cases.default(), {"timeout": 20})
    bench.open().add(case, cases.LOOPS, record(0.5, compiling=9.5))
    bench.open().add(case, cases.UNROLLED, record(6.0, compiling=9.5))

    page = tmp_path / "page.md"
    page.write_text(f"Kept.\n{bench.report.MARKER}\nStale.\n")
    bench.report.write_page(bench.open(), page)
    text = page.read_text()
    assert text.startswith("Kept.")
    assert "Stale." not in text
    assert "| 3 s, `catalyst` | 500 ms (**6x**) | 6 s (**0.5x**) |" in text and "goal" not in text
    assert "unrolled: 0.5x; slower than the peer" in text
    assert "| 4 s, `catalyst` | 10 s | 4 |" in text  # Three more calls gain 7.5 s.
    assert "unfinished after 20 s" in page.with_name("contenders.md").read_text()
    assert "unrolled: 0.5x; the goal is 5x" in bench.report.summary(bench.open())

    elsewhere = bench.open()
    elsewhere.move_to({"processor": "another"})
    assert not elsewhere.cases


@pytest.mark.parametrize(("answer", "count"), [(1 + 1e-12, 0), (1.001, 1), (float("nan"), 1)])
def test_answers_must_agree(bench, answer, count):
    results = bench.open()
    results.add(bench.cases.CASES["chain20"], bench.cases.lightning(), record(1.0))
    results.add(bench.cases.CASES["cores1"], bench.cases.LOOPS, record(1.0, answer))
    assert len(results.disagreements()) == count


def test_a_process_is_measured_or_stopped_at_its_limit(bench):
    case, setup = bench.cases.CASES["soak"], bench.cases.LOOPS
    runs = [(sys.executable, case, setup), (sys.executable, replace(case, limit=1e-3), setup)]
    finished, stopped = bench.launch.measure(runs, small=True, patience=1)
    assert "growth" in finished
    assert list(stopped) == ["timeout"]
