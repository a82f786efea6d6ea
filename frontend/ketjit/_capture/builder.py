"""Collects instructions, and the values that they refer to, into the steps of a program."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
from autograd.tracer import Box

from ketjit._base.errors import CompileError, UnfitType, located, warn
from ketjit._base.jaxpr_tools import is_traced
from ketjit._callbacks.effects import check_at
from ketjit._capture.allocation import Ledger
from ketjit._capture.target import CaptureTarget
from ketjit._staging.iterations import relocation
from ketjit._staging.nodes import Form, Node, Outcome, Stretch, Table
from ketjit_mlir.dialects.attributes import Integer, Ref, substitute
from ketjit_mlir.dialects.quantum import Barrier, Gate, Instruction, Measure
from ketjit_mlir.dialects.readouts import Readout
from ketjit_mlir.programs.tree import Block, If, Item, Repeat

_MOST_COPIED_GATES, _MOST_STEPS_OF_A_CONE, _MOST_COPIED_STEPS = 64, 32, 1 << 16
_CLOSED_OVER = "the compiled function closes over it. Pass it as an argument."


def as_array(value: Any) -> Any:
    """A tracer as it is, and anything else as a NumPy array, even a sequence that holds tracers."""
    if is_traced(value):
        return value
    if isinstance(value, Box):
        raise UnfitType(located(f"Autograd cannot differentiate a value, since {_CLOSED_OVER}"))
    if type(value).__module__.startswith("torch") and getattr(value, "requires_grad", False):
        warn(f"a tensor that requires a gradient stays as it is now, since {_CLOSED_OVER}")
        value = value.detach()
    try:
        return np.asarray(value)
    except jax.errors.TracerArrayConversionError:
        return jnp.asarray(value)


@dataclass
class Facts:
    """What a piece of circuit does that concerns the whole."""

    random: bool = False  # It has a measurement whose outcome is open.
    postselects: bool = False
    batch: int | None = None


class Marker(qml.operation.Operator):
    """Holds the place of a loop, a branch or a measurement among PennyLane's operators."""

    def __init__(
        self, name: str, wires: Iterable[Hashable], emit: Callable[[Builder], None], inner: Any = ()
    ) -> None:
        self.emit, self.inner = emit, list(inner)
        super().__init__(wires=list(dict.fromkeys(w for w in wires if not is_traced(w))))
        self.name = name

    def map_wires(self, wire_map: dict[Hashable, Hashable]) -> Marker:
        if any(wire_map.get(wire, wire) != wire for wire in self.wires):
            raise CompileError(located(f"the wires of a compiled {self.name} cannot be renamed."))
        return self


class Builder:
    """`fresh` tells that all wires start in |0>, as they do at the top of a QNode."""

    def __init__(self, target: CaptureTarget, fresh: bool = False) -> None:
        self.target = target
        self.site = ""
        self.facts = Facts()
        self.is_body = not fresh
        self.ledger = Ledger({} if fresh else target.allocator.lent())
        self.outcomes: dict[Any, Any] = {}  # The bit of each of PennyLane's own measurements.
        self.channels: dict[Hashable, Any] = {}  # One strength mostly serves many channels.
        self._touched: set[int] | None = set() if fresh else None
        self._steps: list[Node] = []
        self._start_stretch()

    def _start_stretch(self) -> None:
        self._items: list[Item] = []
        self._constants: list[np.ndarray] = []
        self._constant_count = 0
        self._scalars: dict[float, Ref] = {}
        self._inputs: list[Any] = []
        self._forms: list[Form] = []

    def _end_stretch(self, outcome: Outcome | None = None) -> None:
        table = Table(tuple(self._items), np.concatenate([np.zeros(0), *self._constants]))
        stretch = Stretch(table, self._forms, outcome)
        stretch.bind(self._inputs)
        self._steps.append(stretch)
        self._start_stretch()

    def finish(self) -> list[Node]:
        if self._items or self._inputs or not self._steps:
            self._end_stretch()
        return self._steps

    def error(self, message: str) -> CompileError:
        return CompileError(located(message, self.site))

    def require(self, condition: Any, message: str) -> None:
        """Checks a traced condition at run time."""
        check_at(condition, located(message, self.site))

    def require_qubits(self, op: Any, matrix: Any = None) -> None:
        module = type(op).__module__
        of_qutrits = module.startswith("pennylane.") and "qutrit" in module
        if of_qutrits or (isinstance(op, qml.operation.CV) and not isinstance(op, qml.Identity)):
            raise self.error(f"{op.name} does not act on qubits, and only qubits can be compiled.")
        if matrix is not None and matrix.shape[-2:] != (2 ** len(op.wires),) * 2:
            raise self.error(
                f"{op.name} has a matrix of the shape {matrix.shape[-2:]}, which does not fit "
                f"{len(op.wires)} qubits."
            )

    def keep(self, value: Any) -> None:
        """Takes a real number that no gate reads, for the sake of the guards on it."""
        self._input(value, Form.REAL)

    def add(self, item: Instruction) -> None:
        # No pass may undo a fold. The operators of a device take their numbers from later gates.
        if self.target.options.folds and isinstance(item, Gate) and item.wires:
            self._items.append(Barrier(site=self.site))
        self._items.append(item)

    def add_loop(self, add: Callable[[], None], count: int) -> bool:
        """Adds so many times what `add` adds, unless that takes too many stretches."""
        steps, start = len(self._steps), len(self._items)
        add()
        if len(self._steps) > steps:
            if count * (len(self._steps) - steps) > _MOST_COPIED_STEPS:
                return False
            for _ in range(count - 1):
                add()
        elif body := tuple(self._items[start:]):
            # Passes see more in copies: a light cone, and gates that meet across the steps.
            is_short = count == 1 or count * len(body) <= _MOST_COPIED_GATES
            if is_short or (count <= _MOST_STEPS_OF_A_CONE and self.target.unrolls(count)):
                self._items += body * (count - 1)
            else:
                self._items[start:] = [Repeat(count, Block(body), moves_places=False)]
        return True

    def _input(self, value: Any, form: Form) -> Ref:
        self._inputs.append(value)
        self._forms.append(form)
        return Ref(len(self._inputs))

    def _constant(self, values: np.ndarray) -> Ref:
        self._constants.append(values)
        self._constant_count += len(values)
        return Ref(0, self._constant_count - len(values))

    def real(self, value: Any) -> Ref:
        """The place of the real parts of an array."""
        value = as_array(value)
        if is_traced(value):
            return self._input(value, Form.REAL)
        values = value.real.astype(float).ravel()
        if len(values) != 1 or np.isnan(values[0]):
            return self._constant(values)
        if values[0] not in self._scalars:
            self._scalars[values[0]] = self._constant(values)
        return self._scalars[values[0]]

    def complex(self, value: Any) -> Ref:
        value = as_array(value)
        if is_traced(value):
            return self._input(value, Form.COMPLEX)
        return self._constant(value.astype(complex).ravel().view(float))

    def integers(self, value: Any) -> tuple[Integer, ...]:
        value = as_array(value)
        if not is_traced(value):
            return tuple(map(int, value.ravel()))
        bank = self._input(value, Form.INTEGER).bank
        return tuple(Ref(bank, k) for k in range(value.size))

    def wires(self, labels: Iterable[Any], user: str) -> tuple[Integer, ...]:
        found: list[Integer] = []
        for label in labels:
            if not is_traced(label):
                found.append(index := self.target.index(label, user, self.site))
                if self._touched is not None:
                    self._touched.add(index)
                continue
            if label.size != 1 or jnp.issubdtype(label.dtype, jnp.inexact):
                raise self.error(f"a traced wire of {user} must be one integer, not {label.aval}.")
            self.target.note_computed_wire(user, self.site)
            self._touched = None
            found += self.integers(label)
        return tuple(found)

    def forget_freshness(self) -> None:
        self._touched = None

    def are_fresh(self, labels: Iterable[Any]) -> bool:
        """Whether these wires are certain to be in |0>."""
        if self._touched is None or not self._touched:
            return self._touched is not None
        labels = [self.target.allocator.labels.get(w, w) for w in labels]
        return not any(is_traced(w) or self.target.indices.get(w) in self._touched for w in labels)

    def row(self, value: Any, ndim: int) -> Any:
        """A parameter, or under broadcasting its part for the element that is being run."""
        value = as_array(value)
        if value.ndim == ndim:
            return value
        if value.ndim != ndim + 1:
            raise self.error(
                f"a parameter has the shape {value.shape}, but {ndim} axes are needed."
            )
        self.note(Facts(batch=len(value)))
        return jax.lax.dynamic_index_in_dim(
            value, self.target.batch_index, keepdims=False, allow_negative_indices=False
        )

    def note(self, facts: Facts) -> None:
        own = self.facts
        if len(sizes := {own.batch, facts.batch} - {None}) > 1:
            raise self.error(f"parameters are broadcast with different sizes: {sizes}.")
        batch = facts.batch if own.batch is None else own.batch
        self.facts = Facts(own.random or facts.random, own.postselects or facts.postselects, batch)

    def measure(self, wire: Any, reset: bool, postselect: int | None, outcome: Outcome) -> None:
        (place,) = self.wires([wire], "measure")
        self.add(Measure(place, reset, -1 if postselect is None else postselect, site=self.site))
        self.note(Facts(random=postselect is None, postselects=postselect is not None))
        self._end_stretch(outcome)

    def wire_holding(self, bit: Any) -> int | None:
        """The position of the wire whose outcome this is, if only measurements have come since."""
        source = getattr(bit, "parent", None)
        outcome = source.params.get("node") if source else None
        if not all(isinstance(item, Readout) for item in self._items):
            return None
        for step in reversed(self._steps):
            if not (isinstance(step, Stretch) and step.outcome):
                break
            *gates, last = step.table.items
            if not isinstance(last, Measure) or last.reset:
                break
            if step.outcome is outcome:
                return last.wire if isinstance(last.wire, int) else None
            if gates:
                break
        return None

    def step(self, node: Node) -> None:
        """Adds a loop or a branch whose shape is known only at run time."""
        if self._items or self._inputs:
            self._end_stretch()
        self._steps.append(node)
        self._touched = None

    def conditional(
        self, taken: Any, stretch: Stretch, inputs: Sequence[Any], facts: Facts
    ) -> None:
        """Adds the gates of another stretch, which act only if a traced bool holds."""
        condition = self._input(taken, Form.INTEGER)
        start = self._constant(stretch.table.constants).offset
        places = [self._input(value, form).bank for value, form in zip(inputs, stretch.forms)]
        block = substitute(Block(stretch.table.items), relocation(start, places))
        self._items.append(If(condition, block))
        self._touched = None
        self.note(facts)

    def repeat(self, count: int, table: Table, banks: Sequence[Any], facts: Facts) -> None:
        """Adds a loop over a table. Each bank has a row for each iteration."""
        start = self._constant(table.constants).offset
        places = [self._input(bank.reshape(-1), Form.BANK).bank for bank in banks]
        move = relocation(start, places, [bank.shape[1] for bank in banks])
        self._items.append(Repeat(count, substitute(Block(table.items), move)))
        self._touched = None
        self.note(facts)
