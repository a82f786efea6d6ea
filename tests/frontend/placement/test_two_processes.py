"""One state over two processes, which listen and connect only on the loopback address."""

import multiprocessing
import os
import socket
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from support import assert_same


def test_processes_agree_on_results_samples_and_faults(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "examples")
    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setitem(os.environ, "JAX_NUM_CPU_DEVICES", "1")
    from in_two_processes import ANGLES, energy, work

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        first, second = pool.map(work, range(2), [port] * 2, timeout=300)
    np.testing.assert_equal(first, second)
    assert_same(first["energy"], np.asarray(energy(ANGLES)))
    assert 0.2 < first["samples"].mean() < 0.8
    assert "wire 9" in first["batch"]
    assert "interrupted" in first["interrupt"]
