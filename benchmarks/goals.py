"""The figures that the benchmark reports, each with the bound that ketjit aims for."""

from __future__ import annotations

import math

from cases import CASES, RACES
from figures import Figure, ratio
from results import Results
from suites import suites

# The case, what is timed, and how many times faster than the best peer ketjit should be.
SPEEDUPS = (
    ("chain4", "run", 5),
    ("chain12", "run", 4),
    ("chain20", "run", 10),
    ("qaoa", "run", 10),
    ("lih", "run", 10),
    ("classifier", "run", 5),
    ("layers24", "run", 4),
    ("repetition", "run", 50),
    ("noise", "run", 5),
    ("single", "run", 1),
    ("chain12", "compile", 3),
    ("lih", "compile", 3),
    ("gates1000", "compile", 5),
    *(row for suite in suites().values() for row in suite.SPEEDUPS),
)
STYLES = ("loops", "unrolled")


def race_title(case: str, key: str) -> str:
    return f"compiling: {CASES[case].title}" if key == "compile" else CASES[case].title


def speedup(results: Results, case: str, key: str, style: str) -> float:
    return ratio(results.best_peer(case, key), results.least(case, key, label=style))


def figures(results: Results) -> list[Figure]:
    """Every figure but the speed-ups."""
    least = results.least

    def over(first: str, second: str, key: str = "run", label: str | None = None) -> float:
        return ratio(least(first, key, label=label), least(second, key, label=label))

    def states(case: str) -> float:
        return least(case, "memory") / (16 * 2 ** CASES[case].size["wires"])

    narrow = "ketjit-avx2" if results.machine.get("instruction set") == "avx512" else "ketjit"
    margins = [
        ratio(results.best_peer(case.name, "run"), least(case.name, "run", narrow))
        for case in RACES
    ]
    least_margin = math.nan if any(map(math.isnan, margins)) else min(margins)
    noise_memory = ratio(least("noise", "memory"), results.best_peer("noise", "memory"))
    # fmt: off
    costs = [
        Figure(f"{title}, 16 qubits, about {count:,} parameters",
               over(f"cost-{workload}{count}-{task}", f"cost-{workload}{count}-{unit}"), at_most=4)
        for title, workload, task, unit in (
            ("energy and gradient, in forward runs", "chain", "gradient", "value"),
            ("loss over all probabilities and gradient, in forward runs", "distribution",
             "gradient", "value"),
            ("Hessian-vector product, in gradients", "chain", "hvp", "gradient"),
        )
        for count in (100, 1000)
    ]
    return [
        *costs,
        Figure("speed on the repetition code over Catalyst, which runs it shot by shot",
               ratio(least("repetition", "run", "catalyst"), least("repetition", "run")),
               at_least=50),
        Figure("compile time of 1,000 layers in a loop, over that of 5",
               over("long-loop", "chain12", "compile", "loops"), at_most=1.5),
        Figure("compile time of 10,000 unrolled gates, over that of 1,000",
               over("gates10000", "gates1000", "compile"), at_most=12),
        Figure("seconds to compile 100,000 unrolled gates", least("gates100000", "compile")),
        Figure("programs that a second process takes from the persistent cache",
               least("cached", "cache_hits"), at_least=1),
        Figure("programs that it compiles again", least("cached", "cache_misses"), at_most=0),
        *(Figure(f"milliseconds for a local observable and its gradient on 60 qubits, {style}",
                 1e3 * least("cone", "run", label=style)) for style in STYLES),
        Figure("states held for a value, 24 qubits", states("memory-value"), at_most=1.2),
        Figure("states held for a gradient, 24 qubits", states("memory-gradient"), at_most=3.2),
        Figure("the same at ten times the depth", states("memory-deep"), at_most=3.2),
        Figure("states held for the gradient of a batch of 16", states("memory-batch"), at_most=15),
        Figure("GiB for a gradient on 28 qubits, without light cones",
               least("memory-28", "memory") / 2**30, at_most=23),
        Figure("memory with noise, over that of `default.mixed`", noise_memory, at_most=1),
        Figure("speed of single precision over double, 24 qubits",
               over("layers24", "single", label="loops"), at_least=1.7),
        Figure("speed of two threads over one, 20 qubits", over("cores1", "cores2"), at_least=1.6),
        Figure("slowdown on two cores beside a busy process", over("cores2-busy", "cores2"),
               at_most=2),
        Figure("speed of two processes over one, a core each", over("processes1", "processes2"),
               at_least=1.7),
        Figure("least speed-up of any run over its best peer, with no more than AVX2",
               least_margin, at_least=1),
        Figure("memory of `jac_to_grad`, over that of concatenating first",
               over("aggregate", "aggregate-joined", "xla_bytes"), at_most=0.55),
        Figure("time of `jac_to_grad`, over that of concatenating first",
               over("aggregate", "aggregate-joined"), at_most=1),
        Figure("memory of the low-memory mode with 64 objectives, over that with 4",
               least("aggregate-low-memory", "growth"), at_most=1.05),
        Figure("time of an update from 8 values of one QNode, over that from 8 QNodes",
               over("aggregate-qnode", "aggregate-qnodes"), at_most=1),
        Figure("time that a progress bar adds, in percent", 100 * least("progress", "overhead"),
               at_most=2),
        Figure("MB gained over 100,000 calls, a quarter failing", least("soak", "growth") / 1e6,
               at_most=10),
        *(figure for suite in suites().values() for figure in suite.figures(results)),
    ]
    # fmt: on
