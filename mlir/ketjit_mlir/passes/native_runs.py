"""Turns a straight run of gates into native ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

from ketjit_mlir.dialects.attributes import Integer, is_computed
from ketjit_mlir.dialects.quantum import Gate
from ketjit_mlir.errors import IRError
from ketjit_mlir.gates import GATES, Kind
from ketjit_mlir.hardware import angles, borrowed, matrices, steps
from ketjit_mlir.hardware.angles import Angle, Pool, shape_of
from ketjit_mlir.hardware.machine import Machine, is_usable
from ketjit_mlir.hardware.native import native_gates
from ketjit_mlir.hardware.one_qubit import Turn, axis_of
from ketjit_mlir.hardware.plain import is_guard
from ketjit_mlir.hardware.steps import Rule, Shape, Step, step
from ketjit_mlir.passes.peephole import combine

_MOST_PARTS = 256
_MOST_ROUNDS = 8
_FEWEST_TO_BORROW = 7  # With fewer controls, rotations take fewer CNOTs than Toffoli gates do.
_PHASE = Shape("GlobalPhase", 0)
_HUBS = Shape("CNOT", 2), Shape("SWAP", 2)


def is_native(gate: Gate, machine: Machine) -> bool:
    """A native device may take every gate inverted, or with controls."""
    name, modifiers = gate.name, machine.gates if machine.lenient else ()
    if gate.inverted and not gate.info.has_angle and "Adjoint" not in modifiers:
        name = f"Adjoint({name})" if gate.info.kind is not Kind.FIXED else shape_of(gate).label
    takes_controls = not gate.controls or "Controlled" in modifiers
    is_named = machine.spelling(name, len(gate.wires + gate.controls)) is not None
    return takes_controls and is_named and gate.info.kind is not Kind.BASIS


class RunCompiler:
    """`spare` are the wires that a gate may borrow."""

    def __init__(
        self, machine: Machine, pool: Pool, keeps_phase: bool, spare: Sequence[int] = ()
    ) -> None:
        self._machine, self._native, self._pool = machine, native_gates(machine), pool
        self._keeps_phase, self._spare = keeps_phase, spare
        self._phases: list[Angle] = []
        self._busy: list[int] = []  # The spare wires on which the gates at hand act anyway.

    def compile(self, gates: list[Gate]) -> list[Gate]:
        if not self._machine.as_written:
            return self.compile_together(gates)
        found = []
        for gate in gates:
            try:
                stays = is_native(gate, self._machine)
                found += [gate] if stays else self.compile_together([gate])
            except IRError:
                if not self._machine.lenient:
                    raise
                self._phases.clear()
                found.append(gate)
        return found

    def narrow(self, gates: list[Gate]) -> list[Gate]:
        """Gates on at most two wires, and channels."""
        found = self._expand(gates, lambda x: x.width <= 2 and not x.controls and all(x.letters))
        return self._with_phase(found if self._machine.as_written else self._simplify(found))

    def compile_together(self, gates: list[Gate]) -> list[Gate]:
        is_final = self._native.is_final
        gates = self._simplify(self._expand(gates, lambda x: x in _HUBS or is_final(x)))
        if not self._native.has(_HUBS[1]) and any(gate.name == "SWAP" for gate in gates):
            gates = _absorb_swaps(_absorb_swaps(gates)[::-1])[::-1]
        gates = self._fuse(self._expand(gates, is_final))
        for _ in range(_MOST_ROUNDS):
            simpler = self._simplify(gates)
            if len(simpler) == len(gates):
                break
            gates = self._fuse(simpler)
        return self._with_phase(gates)

    def _with_phase(self, gates: list[Gate]) -> list[Gate]:
        phase, self._phases = angles.total(self._phases), []
        phase = phase._replace(constant=math.remainder(phase.constant, 2 * math.pi))
        if not self._keeps_phase or (not phase.terms and abs(phase.constant) < 1e-14):
            return gates
        return [*gates, self._pool.gate(_PHASE, (), phase, gates[-1].site if gates else "")]

    def _refusal(self, what: str, site: str) -> IRError:
        names = ", ".join(self._machine.gates)
        problem = f"the target's gates ({names}) are not universal for this circuit"
        return IRError(f"{problem}: they cannot make {what}.{self._unused()}", site)

    def _unused(self) -> str:
        names = [name for name in self._machine.gates if not is_usable(name)]
        return f" The compiler has no rules that lead to {', '.join(names)}." if names else ""

    def _expand(self, gates: Sequence[Gate], is_done: Callable[[Shape], bool]) -> list[Gate]:
        found: list[Gate] = []
        # A state is prepared only on wires that nothing has touched.
        prepared = {wire for gate in gates if not gate.info.is_unitary for wire in gate.wires}
        busy = {wire for gate in gates for wire in gate.wires + gate.controls} - prepared
        self._busy = sorted(wire for wire in busy if isinstance(wire, int)) if self._spare else []
        for gate in gates:
            has_entries = gate.info.kind in (Kind.MATRIX, Kind.DIAGONAL, Kind.PREPARE)
            if gate.info.kind is Kind.CHANNEL or is_guard(gate):
                found.append(gate)
            elif gate.name not in GATES:
                raise self._refusal(gate.name, gate.site)
            elif has_entries:
                rule = self._rule_of_entries(gate)
                found += [gate] if rule is None else self._follow(rule, gate, is_done)
            elif gate.wires and not gate.controls and is_done(shape_of(gate)):
                found.append(gate)
            else:
                shape = shape_of(gate).controlled(len(gate.controls))
                whole = Step(shape, tuple(range(shape.width)), slope=1)
                found += self._follow((whole,), gate, is_done)
        return found

    def _rule_of_entries(self, gate: Gate) -> Rule | None:
        """None for a native gate."""
        entries = self._pool.entries(gate)
        try:
            if is_native(gate, self._machine) and gate.wires:
                if entries is not None and gate.info.is_unitary and not self._machine.lenient:
                    matrices.require_unitary(entries, len(gate.wires))
                return None
            if entries is None:
                raise matrices.CannotMake("has traced entries, so its gates are not known")
            sizes = len(gate.wires), len(gate.controls)
            return matrices.steps_for(gate.info.kind, entries, *sizes, gate.inverted)
        except matrices.CannotMake as problem:
            raise IRError(f"{gate.name} {problem}.", gate.site) from None

    def _follow(self, rule: Rule, gate: Gate, is_done: Callable[[Shape], bool]) -> Iterator[Gate]:
        zeros = [step("PauliX", k) for k, value in enumerate(gate.control_values) if not value]
        rule, own = steps.conjugated(zeros, *rule), gate.controls + gate.wires
        pending = [(one, own, self._pool.angle(gate)) for one in reversed(rule)]
        while pending:
            (shape, places, slope, offset), outer, angle = pending.pop()
            wires, angle = tuple(outer[k] for k in places), angle.times(slope, offset)
            has_angle = GATES[shape.name].has_angle
            if has_angle and angle.is_zero:
                continue
            if shape == _PHASE:
                self._phases.append(angle)
            elif is_done(shape):
                yield self._pool.gate(shape, wires, angle if has_angle else None, gate.site)
            else:
                inner, wires = self._rule(shape, wires, gate)
                pending += [(one, wires, angle) for one in reversed(inner)]

    def _rule(
        self, shape: Shape, wires: tuple[Integer, ...], gate: Gate
    ) -> tuple[Rule, tuple[Integer, ...]]:
        """Without a spare wire, no Clifford and T gates make X with three controls exactly.

        Other gates only save by it, so they borrow no idle wire, which would widen the state.
        """
        count, is_discrete = shape.controls, not self._native.on_one_wire.axes
        fewest, lent = (3, self._spare) if is_discrete else (_FEWEST_TO_BORROW, self._busy)
        is_flip = shape.name in ("PauliX", "PauliZ") and count >= fewest
        spare = [wire for wire in lent if wire not in wires][: count - 2] if is_flip else []
        if spare and not any(map(is_computed, wires)):
            flip = borrowed.flip(range(count), count, range(count + 1, len(wires) + len(spare)))
            basis = steps.to_z(1, count) if shape.name == "PauliZ" else ()
            return steps.conjugated(basis, *flip), (*wires, *spare)
        if (rule := self._native.rule(shape)) is None:
            raise self._refusal(shape_of(gate).controlled(len(gate.controls)).label, gate.site)
        return rule, wires

    def _simplify(self, gates: list[Gate]) -> list[Gate]:
        return combine(gates, self._join)

    def _join(self, a: Gate, b: Gate) -> list[Gate] | None:
        if a.name not in GATES or is_guard(a):
            return None
        if a.info.has_angle and len(a.params + b.params) <= _MOST_PARTS:
            angle = angles.total(map(self._pool.angle, (a, b)))
            return [] if angle.is_zero else [self._pool.with_angle(a, angle)]
        are_inverses = a.name not in steps.HAVE_INVERSES or a.inverted != b.inverted
        return [] if a.info.kind is Kind.FIXED and are_inverses else None

    def _fuse(self, gates: Iterable[Gate]) -> list[Gate]:
        """Gathers the constant gates on each wire, at the place of the first of them."""
        found: list[Gate | _Run] = []
        runs: dict[Integer, _Run] = {}

        def run_on(wire: Integer, site: str) -> _Run:
            if wire not in runs:
                found.append(runs.setdefault(wire, _Run(wire, site)))
            return runs[wire]

        has_computed = False
        for gate in gates:
            wires = gate.wires + gate.controls
            has_computed = has_computed or any(map(is_computed, wires))
            if has_computed:  # A computed wire may be any other.
                unknown = any(map(is_computed, wires))
                for wire in [w for w in runs if w not in wires and (unknown or is_computed(w))]:
                    del runs[wire]
            is_single = len(gate.wires) == len(wires) == 1 and gate.name in GATES
            is_single = is_single and gate.info.is_unitary and not is_guard(gate)
            if is_single and (turn := self._turn(gate)):
                run_on(wires[0], gate.site).add(turn, gate)
                continue
            after = None
            if is_single and not is_native(gate, self._machine):
                before, gate, after = self._conjugate(gate)
                run_on(wires[0], gate.site).add(before, None)
            for wire in wires:
                runs.pop(wire, None)
            found.append(gate)
            if after:
                run_on(wires[0], gate.site).add(after, None)
        return [x for y in found for x in (self._shortened(y) if isinstance(y, _Run) else [y])]

    def _turn(self, gate: Gate) -> Turn | None:
        if gate.info.kind not in (Kind.MATRIX, Kind.DIAGONAL):
            angle = self._pool.angle(gate)
            return None if angle.terms else Turn(shape_of(gate), angle.constant)
        entries = self._pool.entries(gate)
        if entries is None or gate.inverted or not matrices.is_unitary(entries, 1):
            return None
        return Turn(shape_of(gate), 0.0, tuple(entries.tolist()))

    def _conjugate(self, gate: Gate) -> tuple[Turn, Gate, Turn]:
        """For a traced rotation about an axis that the machine lacks."""
        gates = self._native.on_one_wire
        if not gates.axes:
            raise IRError(
                f"this gate has a traced angle, but the target's gates "
                f"({', '.join(self._machine.gates)}) have no continuous rotation on one wire, so "
                "each angle must be a constant, and follow no argument, loop index or outcome. "
                "Make the argument static, loop in Python, or add RZ to the target."
                + self._unused(),
                gate.site,
            )
        if (found := gates.conjugation(axis_of(shape_of(gate)))) is None:
            raise self._refusal(gate.name, gate.site)
        angle = self._pool.angle(gate)
        # PhaseShift is RZ with a phase of half its angle.
        halves = found.sign * (found.native.name == "PhaseShift") - (gate.name == "PhaseShift")
        self._phases.append(angle.times(halves / 2))
        native = self._pool.gate(found.native, gate.wires, angle.times(found.sign), gate.site)
        return found.before, native, found.after

    def _shortened(self, run: _Run) -> list[Gate]:
        shortest = self._native.on_one_wire.shortest
        if found := shortest(turns := tuple(run.turns)):
            parts = [(found, run.site)]
        else:  # The machine may still make each of them by itself.
            parts = []
            for turn, gate in zip(turns, run.gates):
                site = gate.site if gate else run.site
                if not (found := shortest((turn,))):
                    angle = f"({turn.angle:g})" if turn.angle else ""
                    raise self._refusal(turn.shape.label + angle, site)
                parts.append((found, site))
        if parts[0][0][0] == turns and None not in run.gates:
            return list(filter(None, run.gates))
        self._phases += [Angle(phase) for (_, phase), _ in parts]
        return [self._gate(turn, run.wire, site) for (word, _), site in parts for turn in word]

    def _gate(self, turn: Turn, wire: Integer, site: str) -> Gate:
        if turn.entries:
            place = self._pool.add(*(x for z in turn.entries for x in (z.real, z.imag)))
            return Gate(turn.shape.name, (wire,), (place,), site=site)
        angle = Angle(turn.angle) if GATES[turn.shape.name].has_angle else None
        return self._pool.gate(turn.shape, (wire,), angle, site)


class _Run:
    """Constant gates on one wire, with the ops that they came from."""

    def __init__(self, wire: Integer, site: str) -> None:
        self.wire, self.site = wire, site
        self.turns: list[Turn] = []
        self.gates: list[Gate | None] = []

    def add(self, turn: Turn, gate: Gate | None) -> None:
        self.turns.append(turn)
        self.gates.append(gate)


def _absorb_swaps(gates: list[Gate]) -> list[Gate]:
    """A CNOT or a CZ, with the SWAP that follows it on the same wires, makes two CNOTs."""
    if any(is_computed(wire) for gate in gates for wire in gate.wires + gate.controls):
        return gates
    found = [[gate] for gate in gates]
    latest: dict[Integer, list[int]] = {}  # A wire's last gate on several, and those after it.
    for place, gate in enumerate(gates):
        wires = gate.wires + gate.controls
        lanes = [latest.get(wire, [-1]) for wire in wires]
        if len(wires) == 1 and not gate.controls:
            lanes[0].append(place)
            continue
        latest.update({wire: [place] for wire in wires})
        if gate.name != "SWAP" or gate.controls or not lanes[0][0] == lanes[1][0] >= 0:
            continue
        first = gates[lanes[0][0]]
        if first.name in ("CNOT", "CZ") and not first.controls:
            (a, b), cnot = first.wires, first.replace(name="CNOT")
            before, after = ([first.replace(name="Hadamard", wires=(w,))] for w in (b, a))
            pair = [cnot.replace(wires=(b, a)), cnot]
            found[lanes[0][0]] = pair if first.name == "CNOT" else [*before, *pair, *after]
            found[place] = []
            for lane, other in zip(lanes, wires[::-1]):
                for k in lane[1:]:
                    found[k] = [gates[k].replace(wires=(other,))]
    return [gate for part in found for gate in part]
