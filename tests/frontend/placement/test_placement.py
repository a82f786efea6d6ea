"""Runs the files `on_*.py` in a new process, since JAX fixes its devices when it starts."""

import os
import subprocess
import sys
from pathlib import Path


def test_on_four_devices():
    files = sorted(Path(__file__).parent.glob("on_*.py"))
    command = [sys.executable, "-m", "pytest", "-q", *files]
    variables = os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    variables["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"  # Compiling takes most of the time.
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
