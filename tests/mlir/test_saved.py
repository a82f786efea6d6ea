"""The files in saved/ are what users hold from each format version, so they are never edited."""

import re
from pathlib import Path

import jax
import numpy as np
import pytest
from jax.extend import core
from jax.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import func

import ketjit  # noqa: F401, it turns on 64 bits
import ketjit_runtime
from ketjit_mlir.cli import optimise
from ketjit_mlir.dialects.base import FORMAT_VERSION
from ketjit_mlir.passes import PASSES

FOLDER = Path(__file__).parent / "saved"
ARGUMENTS = np.array([0.4, -1.1, 0.7]), np.int64(5)

# What each file gave for these arguments, in the release that wrote it.
RECORDED = {
    "version1": [0.05689687118784399, -0.5514708576367768, -0.33323631670145704],
    "version1_noise": [0.8521619861901016, 0.6604994450692608, -0.8309897951344374],
    "version2": [-0.32304687660767184, -0.8013689813638468, 0.6199992211852654],
}


def run(text, passes):
    lowered = optimise(text, passes)
    ketjit_runtime.register()

    def lower(ctx, *operands):
        outer = ctx.module_context
        name = mlir.merge_mlir_modules(
            outer.module, "saved", ir.Module.parse(lowered), outer.symbol_table
        )
        return func.CallOp([operands[0].type], name, list(operands)).results

    primitive = core.Primitive("saved")
    primitive.def_abstract_eval(lambda x, count: x)
    mlir.register_lowering(primitive, lower)
    return jax.jit(primitive.bind)(*ARGUMENTS)


@pytest.mark.parametrize("passes", [list(PASSES), ["gradient", "lower"]], ids=["all", "fewest"])
@pytest.mark.parametrize("name", RECORDED)
def test_saved_ir_gives_its_recorded_numbers(name, passes):
    text = (FOLDER / f"{name}.mlir").read_text()
    np.testing.assert_allclose(run(text, passes), RECORDED[name], rtol=0, atol=1e-11)
    np.testing.assert_allclose(run(optimise(text), passes), RECORDED[name], rtol=0, atol=1e-11)


def test_every_format_version_has_a_file():
    texts = [(FOLDER / f"{name}.mlir").read_text() for name in RECORDED]
    versions = {int(re.search(r"ketjit\.version = (\d+)", text)[1]) for text in texts}
    assert versions == set(range(1, FORMAT_VERSION + 1))
