"""Writes a circuit as QIR, with `pyqir`."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ketjit._devices.decomposition import Decomposer
from ketjit._devices.operators import to_operator
from ketjit._exports.listings import Writer, write
from ketjit._exports.watching import Seen
from ketjit_mlir.export import outcomes
from ketjit_mlir.export.flat import BARRIER, FlatGate
from ketjit_mlir.export.outcomes import Dependent, Number
from ketjit_mlir.export.unrolling import Choice, Measurement, Statement, Unrolled, Values
from ketjit_mlir.optional import optional_module
from ketjit_runtime.circuits import Gate

# Every reader has these. The others are written only for a target that names them.
_COMMON = {
    **{"PauliX": "x", "PauliY": "y", "PauliZ": "z", "Hadamard": "h", "S": "s", "T": "t"},
    **{"RX": "rx", "RY": "ry", "RZ": "rz", "CNOT": "cnot", "CZ": "cz"},
    **{"SWAP": "swap", "Toffoli": "ccx"},
}
_RARE = {"SX": "sx", "CY": "cy", "IsingXX": "rxx", "IsingYY": "ryy", "IsingZZ": "rzz"}
_ARITHMETIC = {"add": "add", "subtract": "sub", "multiply": "mul"}
_ARITHMETIC |= {"and": "and_", "or": "or_", "xor": "xor"}
_COMPARISONS = {"equal": "EQ", "unequal": "NE", "less": "SLT", "at_most": "SLE"}


def to_qir(jit: Callable[..., Any], args: Any, kwargs: Any) -> str:
    optional_module("pyqir", "to_qir")  # Before anything is compiled.
    return write(_Writer, jit, args, kwargs)


class _Writer(Writer):
    language = "QIR"
    needs_values = True

    def __init__(self, run: Seen) -> None:
        super().__init__(run)
        native = run.machine.gates if run.machine else ()
        self._names = _COMMON | {name: x for name, x in _RARE.items() if name in native}
        self._wires = range(run.device.wires)
        self._decompose = Decomposer(
            {wire: wire for wire in self._wires},
            self._has,
            self._names,
            self.refusal,
        )
        self._parts = functools.cache(self._parts_of)

    def _has(self, gate: Gate) -> bool:
        inverts = not gate.inverted or gate.name in ("S", "T")
        return gate.name in self._names and inverts and not gate.controls

    def _parts_of(self, flat: FlatGate) -> list[Gate]:
        """QIR has no global phase."""
        self.check(gate := Gate(*flat))
        parts = [gate] if self._has(gate) else self._decompose(to_operator(gate, self._wires))
        return list(map(_off_a_half_turn, filter(self._has, parts)))

    def text(self, listing: Unrolled) -> str:
        statements, results = list(listing.statements), listing.bits
        outputs: list[Number] = []
        # A wire that is idle after a measurement is not measured again.
        final = _final_measurements(statements)
        listed = set[int]()
        for readout in listing.readouts:
            if isinstance(readout, Values):
                outputs += _recorded(readout)
                continue
            for wire in (wire for wire in readout if wire not in listed):
                if wire not in final:
                    statements.append(final.setdefault(wire, Measurement(results, wire, False, -1)))
                    results += 1
                listed.add(wire)
                outputs.append(outcomes.measured(final[wire].bit))
        others = [x for x in statements if not isinstance(x, FlatGate)]
        is_base = len(others) == len(final) and all(_bit_of(x) is not None for x in outputs)
        program = _Program(self.qubits, results, is_base, self.refusal)
        if is_base:
            self._add(program, [x for x in statements if isinstance(x, FlatGate)])
            program.next_block("measurements")
        self._add(program, others if is_base else statements)
        return program.finish(outputs)

    def _add(self, program: _Program, statements: Iterable[Statement]) -> None:
        for item in statements:
            if isinstance(item, Choice):
                sides = (functools.partial(self._add, program, x) for x in (item.one, item.zero))
                program.choose(item.test, *sides)
            elif isinstance(item, Measurement):
                self.check(item)
                program.measure(self.qubit(item.wire), item.bit, item.reset)
            elif item.name == BARRIER:
                program.gate("barrier__body", (), ())
            else:
                for gate in self._parts(item):
                    name = self._names[gate.name] + ("__adj" if gate.inverted else "__body")
                    program.gate(name, gate.parameters, map(self.qubit, gate.wires))


def _off_a_half_turn(gate: Gate) -> Gate:
    """`qirrunner` takes RX(pi) for Y in some places. A probability moves by less than 1e-9."""
    if gate.name != "RX" or abs(math.cos(gate.parameters[0] / 2)) > 1e-10:
        return gate
    return gate._replace(parameters=(math.pi + 1e-9,))


def _final_measurements(statements: Sequence[Statement]) -> dict[int, Measurement]:
    """Those outside any choice after which nothing acts on their wire."""
    found, used = {}, set[int]()
    for item in reversed(statements):
        if isinstance(item, Measurement) and not item.reset and item.wire not in used:
            found[item.wire] = item
        used.update(_wires_of(item))
    return found


def _wires_of(item: Statement) -> Iterator[int]:
    if isinstance(item, Choice):
        yield from (wire for inner in (*item.one, *item.zero) for wire in _wires_of(inner))
    elif isinstance(item, Measurement):
        yield item.wire
    elif item.name != BARRIER:
        yield from item.wires + item.controls


def _recorded(readout: Values) -> Sequence[Number]:
    """Counts and probabilities of bits arrive as a flag for each outcome, and leave as the bits."""
    numbers, size = readout.numbers, len(readout.numbers).bit_length() - 1
    if readout.are_samples:
        return numbers
    add = functools.partial(functools.reduce, functools.partial(outcomes.apply, "add"))
    if size and len(numbers) == 1 << size and add(numbers) == 1:
        places = reversed(range(size))
        return [add(x for k, x in enumerate(numbers) if k >> place & 1) for place in places]
    return [number for number in numbers if isinstance(number, Dependent)]


def _bit_of(number: Number) -> int | None:
    """The measured bit that it is, if it is one."""
    if isinstance(number, int) or number.table is None or number.table.tolist() != [0, 1]:
        return None
    return number.bits[0]


class _Program:
    """The entry point, while it is being built."""

    def __init__(
        self, qubits: int, results: int, is_base: bool, refusal: Callable[[str], Exception]
    ) -> None:
        self._qir = qir = optional_module("pyqir", "to_qir")
        self._context, self._refusal = qir.Context(), refusal
        self._module = qir.qir_module(self._context, "ketjit")
        self._integer, self._void = qir.IntType(self._context, 64), qir.Type.void(self._context)
        self._functions: dict[str, Any] = {}
        self._main = self._function("main", self._integer, [])
        attributes = {
            "entry_point": None,
            "output_labeling_schema": None,
            "qir_profiles": "base_profile" if is_base else "adaptive_profile",
            "required_num_qubits": str(qubits),
            "required_num_results": str(results),
        }
        for name, value in attributes.items():
            qir.add_string_attribute(self._main, name, value)
        self._builder = qir.Builder(self._context)
        self._builder.insert_at_end(qir.BasicBlock(self._context, "entry", self._main))
        self._null = qir.Constant.null(qir.PointerType(qir.IntType(self._context, 8)))
        self._computes = False
        self._call("rt__initialize", self._null)
        self.next_block("body")

    def _function(self, name: str, result: Any, parameters: list[Any]) -> Any:
        if name not in self._functions:
            signature = self._qir.FunctionType(result, parameters)
            linkage = self._qir.Linkage.EXTERNAL
            self._functions[name] = self._qir.Function(signature, linkage, name, self._module)
            if name.endswith(("mz__body", "reset__body")):
                self._qir.add_string_attribute(self._functions[name], "irreversible")
        return self._functions[name]

    def _call(self, name: str, *arguments: Any, result: Any = None) -> Any:
        types = [argument.type for argument in arguments]
        function = self._function(f"__quantum__{name}", result or self._void, types)
        return self._builder.call(function, list(arguments))

    def _block(self, name: str) -> Any:
        return self._qir.BasicBlock(self._context, name, self._main)

    def next_block(self, name: str) -> None:
        self._builder.br(block := self._block(name))
        self._builder.insert_at_end(block)

    def gate(self, name: str, angles: Iterable[float], qubits: Iterable[int]) -> None:
        real = self._qir.Type.double(self._context)
        given = [self._qir.const(real, float(angle)) for angle in angles]
        self._call(f"qis__{name}", *given, *(self._qir.qubit(self._context, k) for k in qubits))

    def measure(self, qubit: int, bit: int, reset: bool) -> None:
        self._call("qis__mz__body", self._qir.qubit(self._context, qubit), self._result(bit))
        if reset:
            self.gate("reset__body", (), [qubit])

    def _result(self, bit: int) -> Any:
        return self._qir.result(self._context, bit)

    def _read(self, bit: int) -> Any:
        flag = self._qir.IntType(self._context, 1)
        return self._call("rt__read_result", self._result(bit), result=flag)

    def choose(self, test: int | Dependent, *sides: Callable[[], None]) -> None:
        if isinstance(test, int):
            condition = self._read(test)
        else:
            condition = self._compare("unequal", self._value(test, {}), self._constant(0))
        one, zero, after = map(self._block, ("then", "else", "continue"))
        self._builder.condbr(condition, one, zero)
        for block, side in zip((one, zero), sides):
            self._builder.insert_at_end(block)
            side()
            self._builder.br(after)
        self._builder.insert_at_end(after)

    def _constant(self, number: int) -> Any:
        return self._qir.const(self._integer, number % 2**64)

    def _compare(self, function: str, a: Any, b: Any) -> Any:
        return self._builder.icmp(getattr(self._qir.IntPredicate, _COMPARISONS[function]), a, b)

    def _select(self, flag: Any, one: Any, zero: Any) -> Any:
        build = self._builder
        return build.add(zero, build.mul(build.zext(flag, self._integer), build.sub(one, zero)))

    def _value(self, number: Number, known: dict[Any, Any]) -> Any:
        """`known` has what this block has computed already."""
        self._computes = True
        if isinstance(number, int):
            return self._constant(number)
        key = number if number.table is None else (number.bits, *np.ravel(number.table))
        if key not in known:
            known[key] = self._computed(number, known)
        return known[key]

    def _computed(self, number: Dependent, known: dict[Any, Any]) -> Any:
        if number.table is not None:
            bit = number.bits[0]
            one, zero = (self._value(outcomes.given(number, {bit: k}), known) for k in (1, 0))
            return self._select(self._read(bit), one, zero)
        function, inputs = number.function, number.inputs
        if function == "modulo" and isinstance(size := inputs[1], int) and size.bit_count() == 1:
            function, inputs = "and", (inputs[0], size - 1)
        first, *rest = (self._value(x, known) for x in inputs)
        if function in _ARITHMETIC:
            return getattr(self._builder, _ARITHMETIC[function])(first, *rest)
        if function in _COMPARISONS:
            return self._builder.zext(self._compare(function, first, *rest), self._integer)
        if function == "select":
            return self._select(self._compare("unequal", first, self._constant(0)), *rest)
        if function != "copy":
            raise self._refusal(f"'{function}' of a number that depends on so many measured bits")
        return first

    def finish(self, outputs: Sequence[Number]) -> str:
        known: dict[Any, Any] = {}
        values = {k: self._value(x, known) for k, x in enumerate(outputs) if _bit_of(x) is None}
        self.next_block("output")
        container = "rt__tuple_record_output" if values else "rt__array_record_output"
        self._call(container, self._constant(len(outputs)), self._null)
        for k, bit in enumerate(map(_bit_of, outputs)):
            if bit is None:
                self._call("rt__int_record_output", values[k], self._null)
            else:
                self._call("rt__result_record_output", self._result(bit), self._null)
        self._builder.ret(self._constant(0))
        if self._computes:
            width = self._qir.MetadataString(self._context, "i64")
            self._module.add_flag(self._qir.ModuleFlagBehavior.ERROR, "int_computations", width)
        return str(self._module)
