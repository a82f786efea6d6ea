"""Checks our ops one by one, and the way of the state through each circuit."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator

from jaxlib.mlir import ir

from ketjit_mlir import circuits
from ketjit_mlir.dialects import base
from ketjit_mlir.dialects.base import read, require
from ketjit_mlir.dialects.calls import Call
from ketjit_mlir.dialects.quantum import SPAN_ENDS, Bind, EndIf, Instruction, Measure
from ketjit_mlir.dialects.readouts import Readout
from ketjit_mlir.dialects.scope import Device, Scope
from ketjit_mlir.errors import IRError


def verify(module: ir.Module) -> None:
    """Raises IRError at the first fault. MLIR itself verifies the other dialects."""
    attributes = module.operation.attributes
    if "ketjit.version" in attributes:
        version = getattr(attributes["ketjit.version"], "value", None)
        if version != base.FORMAT_VERSION:
            raise IRError(
                f"the IR has format version {version}, "
                f"but this release of ketjit reads version {base.FORMAT_VERSION}",
                base.site_of(module.operation),
            )
    for view in module.body.operations:
        op = view.operation
        if op.name == "func.func" and circuits.DEVICE in op.attributes:
            _verify_circuit(op)
        else:
            _verify_classical(op)
    functions = circuits.functions(module)
    for op in circuits.calls_in(module):
        with _blame(op):
            _verify_call(op, functions)


def _blamed(error: IRError, op: ir.Operation) -> IRError:
    if str(error).removeprefix(f"{error.site}: ").startswith("'"):
        return error
    return IRError(f"'{op.name}' {str(error).removeprefix(f'{error.site}: ')}", base.site_of(op))


@contextlib.contextmanager
def _blame(op: ir.Operation) -> Iterator[None]:
    try:
        yield
    except IRError as error:
        raise _blamed(error, op) from None


def _verify_classical(root: ir.Operation) -> None:
    state = base.state_type()
    for op in (root, *circuits.nested(root)):
        with _blame(op):
            if base.is_ours(op.name):
                require(isinstance(read(op), Call), "must be on the way of a circuit's state")
            elif not op.context.is_registered_operation(op.name):
                raise IRError("is not a known op")
            arguments = [value for block in circuits.blocks(op) for value in block.arguments]
            values = [*op.operands, *op.results, *arguments]
            require(all(value.type != state for value in values), "cannot take or give a state")


def _verify_circuit(function: ir.Operation) -> None:
    with _blame(function):
        device = circuits.device_of(function)
        device.verify()
        require(len(circuits.blocks(function)) == 1, "needs a body of one block")
        signature = function.attributes["function_type"].value
        state = [base.state_type()]
        valid = list(signature.inputs)[:1] == state and list(signature.results) == state
        require(valid, "must take a state first, and return only a state")
        block = circuits.body(function)
        _Walk(device, outermost=True).block(block, block.arguments[0])


@dataclasses.dataclass
class _Walk:
    """Follows the state through one block."""

    device: Device
    scope: Scope | None = None
    outermost: bool = False
    in_table: bool = False  # Inside an `scf.for`, which the runtime repeats by itself.
    in_span: bool = False
    spans: list[type] = dataclasses.field(default_factory=list)
    has_readout: bool = False

    def block(self, block: ir.Block, state: ir.Value) -> None:
        *ops, terminator = (view.operation for view in block.operations)
        state_type = base.state_type()
        for op in ops:
            try:
                if len(op.results) and op.results[0].type == state_type:
                    self.step(op, state)
                    state = op.results[0]
                else:
                    require(not self.in_table or op.name == "arith.constant", "is in an 'scf.for'")
                    _verify_classical(op)
            except IRError as error:
                raise _blamed(error, op) from None
        with _blame(terminator):
            given = list(terminator.operands)[terminator.name == "scf.condition" :]
            require(given[:1] == [state], "must pass on the latest state first")
            require(all(value.type != state_type for value in given[1:]), "takes one state")
            require(not self.spans, "comes inside an adjoint, control or if that has not ended")

    def step(self, op: ir.Operation, state: ir.Value) -> None:
        if not base.is_ours(op.name):
            require(op.name in circuits.CONTROL_FLOW, "cannot take or give a state")
            require(not self.has_readout, "comes after a readout")
            return self.control_flow(op, state)
        item = read(op)
        require(len(op.operands) and op.operands[0] == state, "must take the latest state first")
        require(not len(op.regions), "has no regions")
        require(isinstance(item, Readout) or not self.has_readout, "comes after a readout")
        outcome = [base.index_type()] if isinstance(item, Measure) else []
        require(list(op.results.types)[1:] == outcome, "has the wrong results")
        if isinstance(item, Bind):
            return self.bind(op, item)
        if not isinstance(item, Instruction):
            raise IRError("cannot take or give a state")
        if self.scope is None:
            raise IRError("needs a 'quantum.bind' before it")
        require(len(op.operands) == 1, "takes only the state")
        item.verify(self.scope)
        if type(item) in SPAN_ENDS:
            self.spans.append(SPAN_ENDS[type(item)])
        elif type(item) in SPAN_ENDS.values():
            require(self.spans and self.spans.pop() is type(item), "ends nothing that has begun")
        elif isinstance(item, Measure):
            require(not self.in_table, "is in an 'scf.for'")
            require(not (self.spans or self.in_span), "is inside an adjoint, control or if")
            self.scope = None
        elif isinstance(item, Readout):
            require(self.outermost and not self.spans, "must be at the end of the circuit")
            self.has_readout = True

    def bind(self, op: ir.Operation, bind: Bind) -> None:
        require(not self.in_table, "is in an 'scf.for'")
        require(EndIf not in self.spans, "comes inside a 'quantum.begin_if'")
        types = [value.type for value in list(op.operands)[1:]]
        valid = types and all(base.is_bank(t) and t.shape[0] == 1 for t in types)
        require(valid, "needs banks of the type tensor<1xNxf64> or tensor<1xNxi64>")
        constants = circuits.constant(op.operands[1])
        valid = isinstance(constants, ir.DenseElementsAttr) and base.is_real(types[0])
        require(valid, "needs real constants as bank 0")
        require(len(types) - 1 in [bind.banks << k for k in range(3)], "miscounts its banks")
        banks = [(base.is_real(t), t.shape[1]) for t in types[: bind.banks + 1]]
        valid = all(0 < bank < len(banks) and banks[bank][0] for bank in bind.active)
        require(valid, "can mark only its own real banks as active")
        self.scope = Scope(self.device, banks)

    def control_flow(self, op: ir.Operation, state: ir.Value) -> None:
        in_span = self.in_span or bool(self.spans)
        if op.name == "scf.for":
            if self.scope is None:
                raise IRError("needs a 'quantum.bind' before it")
            iterations = self.scope.iterations * circuits.trip_count(op)
            require(op.operands[3] == state, "must take the latest state")
            inner = dataclasses.replace(self.scope, iterations=iterations)
            block = circuits.body(op)
            walk = _Walk(self.device, inner, in_table=True, in_span=in_span)
            return walk.block(block, block.arguments[1])
        require(not self.in_table, "is in an 'scf.for'")
        self.scope = None
        first, last = circuits.blocks(op)
        if op.name == "scf.if":
            condition = op.operands[0]
            for block in (first, last):
                _Walk(self.device, in_span=in_span).block(block, state)
        else:
            require(
                len(op.operands) and op.operands[0] == state, "must take the latest state first"
            )
            condition, *passed = first.operations[-1].operands
            valid = passed == list(first.arguments) and not circuits.chain(first)
            require(valid, "needs a condition that passes its arguments on unchanged")
            for block in (first, last):
                _Walk(self.device, in_span=in_span).block(block, block.arguments[0])
        cast = condition.owner
        valid = not isinstance(cast, ir.Block) and cast.operation.name.endswith("conversion_cast")
        valid = valid and [str(value.type) for value in cast.operands] == ["tensor<i1>"]
        require(valid, "needs a condition that is cast from a tensor<i1>")


def _verify_call(op: ir.Operation, functions: dict[str, ir.Operation]) -> None:
    call = read(op)
    assert isinstance(call, Call)
    call.verify()
    circuit = functions.get(call.circuit)
    if circuit is None or circuits.DEVICE not in circuit.attributes:
        raise IRError(f"names @{call.circuit}, which is not a circuit")
    device, flat = circuits.device_of(circuit), circuits.is_flat(circuit)
    sizes = [readout.size(device) for readout in circuits.readouts_of(circuit)]
    parameters = list(circuits.body(circuit).arguments.types)[1:]
    given, results = [value.type for value in op.operands], list(op.results.types)
    count = 2 + len(parameters) + call.pull * len(sizes)
    require(len(given) == count, f"has {len(given)} operands, but its circuit needs {count}")
    require(len(results) > len(sizes), "needs a ticket, and a result for each readout")
    key, ticket, *arguments = given[: 2 + len(parameters)]
    require(base.is_bank(key) and not base.is_real(key), "needs a bank of integers as its key")
    require(ticket == results[0] == base.index_type(), "needs tickets of the type tensor<i64>")
    outputs, gradients = results[1 : 1 + len(sizes)], results[1 + len(sizes) :]
    for actual, size in zip(outputs + given[2 + len(parameters) :], sizes * 2):
        valid = base.is_bank(actual) and base.is_real(actual) and actual.shape[1] in (0, size)
        require(valid, f"has a {actual} for a readout of {size} reals")
    for actual, expected in zip(arguments, parameters):
        batched = flat and base.is_bank(actual) and actual.shape[1] == expected.shape[1]
        valid = actual == expected or (batched and actual.element_type == expected.element_type)
        require(valid, f"passes a {actual} where its circuit takes a {expected}")
    binds = [b for b in circuits.whole_chain(circuits.body(circuit)) if b.name == Bind.op_name]
    counts = [(len(b.operands) - 2, getattr(read(b), "banks", 0)) for b in binds]
    require(all(n == banks << call.order for n, banks in counts), "has another order than a bind")
    if call.replay is not None:
        require(call.replay in functions and not flat, "needs a replay, unless its circuit is flat")
        signature = functions[call.replay].attributes["function_type"].value
        valid = list(signature.inputs) == [base.index_type(), *parameters]
        require(valid and list(signature.results) == gradients, "has a replay of another type")
    elif call.pull:
        valid = flat and len(gradients) == counts[0][1] and all(map(base.is_bank, gradients))
        require(valid, "needs a replay, or a flat circuit and a gradient for each bank")
    else:
        require(not gradients, "has more results than its circuit has readouts")
