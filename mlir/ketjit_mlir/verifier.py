"""Checks our ops one by one, and the way of the state through each circuit."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator

from jaxlib.mlir import ir

from ketjit_mlir import circuits
from ketjit_mlir.dialects import base
from ketjit_mlir.dialects.attributes import Value
from ketjit_mlir.dialects.base import read, require
from ketjit_mlir.dialects.calls import Call, Metric
from ketjit_mlir.dialects.logic import Compute, Logic, Lookup, Test
from ketjit_mlir.dialects.quantum import (
    Adjoint,
    Bind,
    Control,
    Instruction,
    Measure,
    Snapshot,
    Yield,
)
from ketjit_mlir.dialects.readouts import FinalState, Readout
from ketjit_mlir.dialects.scope import Device, Scope
from ketjit_mlir.errors import IRError
from ketjit_mlir.hardware.machine import machine_of
from ketjit_mlir.spans import Mark

_IN_TABLE = "is in a loop or a branch that the runtime executes by itself"


def verify(module: ir.Module) -> None:
    """Raises IRError at the first fault. MLIR itself verifies the other dialects."""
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
        if machine := machine_of(function):
            machine.verify(device.wires)
        require(len(circuits.blocks(function)) == 1, "needs a body of one block")
        signature = function.attributes["function_type"].value
        state = [base.state_type()]
        valid = list(signature.inputs)[:1] == state and list(signature.results) == state
        require(valid, "must take a state first, and return only a state")
        block = circuits.body(function)
        follower = _Follower(device, _Measurements(), outermost=True)
        follower.block(block, block.arguments[0])
        problem = "keeps a measured bit to itself, so it must be one bind of its own arguments"
        require(not follower.measurements.stay_inside or circuits.is_closed(function), problem)


@dataclasses.dataclass
class _Measurements:
    stay_inside: bool = False
    may_follow: bool = True  # No snapshot has come yet.


@dataclasses.dataclass
class _Follower:
    """Follows the state through one block."""

    device: Device
    measurements: _Measurements
    scope: Scope | None = None
    # The integers that the circuit has computed since the latest bind.
    integers: set[ir.Value] = dataclasses.field(default_factory=set)
    outermost: bool = False
    in_table: bool = False  # Inside a loop or a branch that the runtime executes by itself.
    in_span: bool = False
    has_readout: bool = False
    snapshots: int = 0

    def block(self, block: ir.Block, state: ir.Value) -> None:
        *ops, terminator = (view.operation for view in block.operations)
        state_type = base.state_type()
        for op in ops:
            try:
                if len(op.results) and op.results[0].type == state_type:
                    self.step(op, state)
                    state = op.results[0]
                elif op.name in (Compute.op_name, Lookup.op_name, Test.op_name):
                    self.logic(op)
                else:
                    require(not self.in_table or op.name == "arith.constant", _IN_TABLE)
                    _verify_classical(op)
                    used = (x for inner in (op, *circuits.nested(op)) for x in inner.operands)
                    valid = not self.integers or self.integers.isdisjoint(used)
                    require(valid, "cannot take an integer that stays inside the circuit")
            except IRError as error:
                raise _blamed(error, op) from None
        with _blame(terminator):
            given = list(terminator.operands)[terminator.name == "scf.condition" :]
            require(given[:1] == [state], "must pass on the latest state first")
            require(all(value.type != state_type for value in given[1:]), "takes one state")
            if self.in_table:
                self.check_integers(given[1:])
            elif terminator.name != Yield.op_name:
                require(self.integers.isdisjoint(given), "cannot pass on the circuit's integers")

    def bound(self) -> Scope:
        if self.scope is None:
            raise IRError("needs a 'quantum.bind' before it")
        return self.scope

    def check_integers(self, values: Iterable[ir.Value], literals: bool = True) -> None:
        for value in values:
            is_literal = literals and isinstance(circuits.constant(value), ir.IntegerAttr)
            valid = value.type == base.integer_type() and (value in self.integers or is_literal)
            require(valid, "needs integers that the circuit has computed since its latest bind")

    def logic(self, op: ir.Operation) -> None:
        item = read(op)
        assert isinstance(item, Logic)
        require(not self.has_readout, "comes after a readout")
        width = 1 if isinstance(item, Test) else 64
        valid = list(op.results.types) == [ir.IntegerType.get_signless(width)]
        require(valid and not len(op.regions), f"must give one i{width}")
        self.check_integers(op.operands)
        item.verify(self.bound())
        self.integers.add(op.result)

    def step(self, op: ir.Operation, state: ir.Value) -> None:
        if not base.is_ours(op.name):
            require(op.name in circuits.CONTROL_FLOW, "cannot take or give a state")
            require(not self.has_readout, "comes after a readout")
            if op.name != "scf.for" and circuits.needs_classical_code(op):
                return self.classical_control_flow(op, state)
            return self.control_flow(op, state)
        item = read(op)
        require(len(op.operands) and op.operands[0] == state, "must take the latest state first")
        require(isinstance(item, Readout) or not self.has_readout, "comes after a readout")
        if isinstance(item, Adjoint | Control):
            return self.span(op, item)
        require(not len(op.regions), "has no regions")
        if isinstance(item, Measure):
            return self.measure(op, item)
        require(len(op.results) == 1, "has the wrong results")
        if isinstance(item, Bind):
            return self.bind(op, item)
        if not isinstance(item, Instruction) or isinstance(item, Mark):
            raise IRError("cannot take or give a state")
        if len(op.operands) > 1:
            self.check_integers(list(op.operands)[1:], literals=False)
        item.verify(self.bound())
        if isinstance(item, Readout):
            require(self.outermost, "must be at the end of the circuit")
            require(0 <= item.snapshot <= self.snapshots, "names a snapshot that is not there")
            self.has_readout = True
        elif isinstance(item, Snapshot):
            require(self.outermost, "cannot be inside a loop, a branch, an adjoint or a ctrl")
            self.snapshots += 1
            require(item.number == self.snapshots, f"must have the number {self.snapshots}")
            self.measurements.may_follow = False

    def measure(self, op: ir.Operation, item: Measure) -> None:
        outcome = list(op.results.types)[1:]
        require(outcome in ([base.index_type()], [base.integer_type()]), "has the wrong results")
        require(not self.in_span, "is inside an adjoint or a ctrl")
        require(self.measurements.may_follow, "comes after a snapshot")
        self.check_integers(list(op.operands)[1:], literals=False)
        item.verify(self.bound())
        if circuits.needs_classical_code(op):
            require(not self.in_table, _IN_TABLE)
            self.scope = None
        else:
            self.measurements.stay_inside = True
            self.integers.add(op.results[1])

    def span(self, op: ir.Operation, item: Adjoint | Control) -> None:
        blocks = circuits.blocks(op)
        valid = [len(region.blocks) for region in op.regions] == [1, 0] and len(
            blocks[0].operations
        )
        valid = valid and list(blocks[0].arguments.types) == [base.state_type()]
        require(valid, "needs a region of one block, which takes the state, and an empty one")
        last = blocks[0].operations[-1].operation
        valid = [value.type for value in last.operands] == list(op.results.types)
        require(valid and last.name == Yield.op_name, "must end in a yield of its results")
        self.check_integers(list(op.operands)[1:], literals=False)
        scope = self.bound()
        if isinstance(item, Control):
            item.verify(scope)
        inner = dataclasses.replace(self, outermost=False, in_span=True)
        inner.block(blocks[0], blocks[0].arguments[0])
        # Its region runs once, so a bind in it holds after it too.
        inner.bound()
        self.scope, self.integers = inner.scope, inner.integers
        pairs = list(zip(op.results, last.operands))[1:]
        self.integers.update([result for result, given in pairs if given in self.integers])

    def bind(self, op: ir.Operation, bind: Bind) -> None:
        require(not self.in_table, _IN_TABLE)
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
        self.scope, self.integers = Scope(self.device, banks), set()

    def control_flow(self, op: ir.Operation, state: ir.Value) -> None:
        scope, blocks = self.bound(), circuits.blocks(op)
        results = list(op.results)[1:]
        require(all(x.type == base.integer_type() for x in results), "can carry only i64s")
        if op.name == "scf.for":
            require(op.operands[3] == state, "must take the latest state first")
            count = circuits.trip_count(op)
            self.check_integers([*list(op.operands)[4:], *[op.operands[1]] * (count is None)])
            if circuits.moves_places(op):
                require(count is not None and 0 <= count < 2**31, "has too many steps")
                scope = dataclasses.replace(scope, iterations=scope.iterations * (count or 0))
        elif op.name == "scf.while":
            require(list(op.operands)[:1] == [state], "must take the latest state first")
            self.check_integers(list(op.operands)[1:])
            _require_plain_condition(blocks[0])
            test, *others = blocks.pop(0).operations
            carry = [Value(x) for x in circuits.body(op).arguments][1:2]
            valid = len(others) == 1 and [getattr(read(test.operation), "value", 0)] == carry
            require(valid, "must test the first integer of its carry, and do nothing else")
        else:
            require(op.operands[0] in self.integers, "needs a test since the latest bind")
        inner = dataclasses.replace(self, scope=scope, outermost=False, in_table=True)
        for block in blocks:
            given = [x for x in block.arguments if x.type == base.state_type()]
            self.integers.update(x for x in block.arguments if x.type == base.integer_type())
            inner.block(block, given[0] if given else state)
        self.integers.update(results)

    def classical_control_flow(self, op: ir.Operation, state: ir.Value) -> None:
        require(not self.in_table, _IN_TABLE)
        require(self.integers.isdisjoint(op.operands), "cannot take the circuit's integers")
        self.scope = None
        if op.name == "scf.while":
            require(list(op.operands)[:1] == [state], "must take the latest state first")
            _require_plain_condition(circuits.body(op))
        for block in circuits.blocks(op):
            inner = _Follower(self.device, self.measurements, in_span=self.in_span)
            inner.block(block, block.arguments[0] if op.name == "scf.while" else state)
        cast = circuits.condition_of(op).owner
        valid = not isinstance(cast, ir.Block) and cast.operation.name.endswith("conversion_cast")
        valid = valid and [str(value.type) for value in cast.operands] == ["tensor<i1>"]
        require(valid, "needs a condition from 'quantum.test', or one cast from a tensor<i1>")


def _require_plain_condition(block: ir.Block) -> None:
    _, *passed = block.operations[-1].operands
    valid = passed == list(block.arguments) and not circuits.chain(block)
    require(valid, "needs a condition that passes its arguments on unchanged")


def _verify_call(op: ir.Operation, functions: dict[str, ir.Operation]) -> None:
    call = read(op)
    assert isinstance(call, Call)
    call.verify()
    circuit = functions.get(call.circuit)
    if circuit is None or circuits.DEVICE not in circuit.attributes:
        raise IRError(f"names @{call.circuit}, which is not a circuit")
    device, closed = circuits.device_of(circuit), circuits.is_closed(circuit)
    sizes = [readout.size(device) for readout in circuits.readouts_of(circuit)]
    parameters = list(circuits.body(circuit).arguments.types)[1:]
    given, results = [value.type for value in op.operands], list(op.results.types)
    kinds = [type(readout) for readout in circuits.readouts_of(circuit)]
    if isinstance(call, Metric):
        require(closed and kinds == [FinalState], "needs a closed circuit that leaves its state")
        require(given and base.is_bank(given.pop()), "needs a bank of directions")
        sizes = [sum(call.blocks) ** 2]
    else:
        require(FinalState not in kinds, "runs a circuit that has no result")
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
        batched = closed and base.is_bank(actual) and actual.shape[1] == expected.shape[1]
        valid = actual == expected or (batched and actual.element_type == expected.element_type)
        require(valid, f"passes a {actual} where its circuit takes a {expected}")
    binds = [b for b in circuits.whole_chain(circuits.body(circuit)) if b.name == Bind.op_name]
    counts = [(len(b.operands) - 2, getattr(read(b), "banks", 0)) for b in binds]
    require(all(n == banks << call.order for n, banks in counts), "has another order than a bind")
    if call.replay is not None:
        require(
            call.replay in functions and not closed, "needs a replay, unless its circuit is closed"
        )
        signature = functions[call.replay].attributes["function_type"].value
        valid = list(signature.inputs) == [base.index_type(), *parameters]
        require(valid and list(signature.results) == gradients, "has a replay of another type")
    elif call.pull:
        valid = closed and len(gradients) == counts[0][1] and all(map(base.is_bank, gradients))
        require(valid, "needs a replay, or a closed circuit and a gradient for each bank")
    else:
        require(not gradients, "has more results than its circuit has readouts")
