"""The pass that replaces each run of a circuit on an array with StableHLO, which JAX writes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import jax
import numpy as np
from jax.core import ShapedArray
from jax.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import func

import ketjit_runtime
from ketjit._arrays.calls import ArrayCall
from ketjit._arrays.shards import Placement
from ketjit._compat import jax_internals
from ketjit._primitives import host
from ketjit._primitives.meshes import Devices
from ketjit_mlir import circuits
from ketjit_mlir.arrays.resolving import FEEDBACK, TRACED_LOOP, refusal
from ketjit_mlir.dialects import calls
from ketjit_mlir.dialects.attributes import to_attribute
from ketjit_mlir.dialects.base import is_real, read, site_of
from ketjit_mlir.dialects.quantum import Measure
from ketjit_mlir.errors import IRError
from ketjit_mlir.passes import Pass
from ketjit_mlir.passes.choose_simulator import settled_device


@dataclass(frozen=True)
class LowerArrays(Pass):
    ctx: mlir.LoweringRuleContext
    mesh: jax.sharding.Mesh | None
    known: Mapping[int, np.ndarray]  # One period of each bank of integers that is a constant.

    def apply(self, module: ir.Module) -> None:
        functions = circuits.circuits(module)
        arrays = {name: x for name, x in functions.items() if settled_device(x).is_array}
        for op in circuits.calls_in(module):
            call = read(op)
            if isinstance(call, calls.Call) and call.circuit in arrays:
                self._lower(module, op, call, arrays[call.circuit])
        for circuit in arrays.values():
            circuit.erase()

    def _placement(self) -> Placement:
        devices = Devices.of(self.ctx)
        is_spread = devices.mesh.size > 1 or self.mesh is not None
        if self.mesh is not None and jax.sharding.get_abstract_mesh().empty:
            devices = Devices(self.mesh.abstract_mesh, self.mesh.axis_names)
        return Placement(devices, not host.is_off_host(self.ctx), is_spread)

    def _lower(
        self, module: ir.Module, op: ir.Operation, call: calls.Call, circuit: ir.Operation
    ) -> None:
        device, placement = settled_device(circuit), self._placement()
        _refuse_open(circuit, call)
        operands = list(op.operands)
        types = [operand.type for operand in operands], list(op.results.types)
        inputs, outputs = (list(map(_aval, side)) for side in types)
        fn = ArrayCall(call, circuit, device, (inputs, outputs), self.known, placement)
        if placement.on_cpu and jax.process_count() == 1:
            _require_room(fn.state_bytes * max(device.shards, 1), call.site)
        ctx = jax_internals.with_module(self.ctx, module).replace(
            avals_in=inputs, avals_out=outputs
        )
        with ir.InsertionPoint(module.body):
            function = func.FuncOp(f"{call.circuit}_on_arrays", types, visibility="private")
        name = ctx.module_context.symbol_table.insert(function).value
        with ir.InsertionPoint(function.add_entry_block()), jax.enable_x64(True):
            func.return_(list(mlir.lower_fun(fn)(ctx, *function.arguments)))
        for what, count in fn.counts.items():
            function.attributes[f"ketjit.{what}"] = to_attribute(count)
        with ir.InsertionPoint(op):
            circuits.replace(op, list(func.CallOp(types[1], name, operands).results))


def _aval(tensor: ir.RankedTensorType) -> ShapedArray:
    return ShapedArray(tuple(tensor.shape), np.float64 if is_real(tensor) else np.int64)


def _require_room(needed: int, site: str) -> None:
    if needed > (available := ketjit_runtime.available_bytes()):
        sizes = f"{needed / 2**30:.3g} GiB, but {available / 2**30:.3g} GiB are available"
        advice = (
            "An array holds the light cones of all the measurements at once. Split it over more "
            "machines with shard_state, or let the compiler choose the simulator."
        )
        raise IRError(f"the states of this circuit need {sizes}. {advice}", site)


def _refuse_open(circuit: ir.Operation, call: calls.Call) -> None:
    if circuits.is_closed(circuit):
        return
    device, ops = circuits.device_of(circuit), list(circuits.whole_chain(circuits.body(circuit)))
    for op in ops:
        if op.name == Measure.op_name:
            raise refusal(device, FEEDBACK, site_of(op))
    for loop in (op for op in ops if op.name == "scf.while"):
        sites = map(site_of, circuits.whole_chain(circuits.blocks(loop)[1]))
        what = f"{TRACED_LOOP} A loop of fixed length must have at most 2^20 parameters."
        raise refusal(device, what, next(filter(None, sites), call.site))
    what = "a callback or a print between its gates, or a branch with gates that returns values."
    raise refusal(device, what, call.site)
