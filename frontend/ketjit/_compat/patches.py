"""Every place where ketjit changes JAX or PennyLane. `install` is the list.

A patch acts only in a thread that is tracing for ketjit, and otherwise does what it replaced.
The exceptions stand apart in `prepare_process`.
"""

from __future__ import annotations

import functools
import inspect
import os
import sys
from collections.abc import Callable, Iterator
from types import FrameType, FunctionType
from typing import Any

import jax
import pennylane as qml
from jax._src import core, source_info_util
from pennylane.control_flow.for_loop import ForLoopCallable
from pennylane.control_flow.while_loop import WhileLoopCallable

from ketjit._compat import jax_internals, pennylane_internals

Condition = Callable[[], bool]
QNodeCall = Callable[[qml.QNode, tuple[Any, ...], dict[str, Any]], Any]


def install(
    is_tracing: Condition,
    call_qnode: QNodeCall,
    check_hash: Callable[[FrameType], None],
    pauli_measure: Callable[..., Any],
    new_offer: Callable[[], Any],
) -> None:
    _restore_names_of_core(is_tracing)
    _check_hashes_of_tracers(is_tracing, check_hash)
    _intercept_qnode_calls(is_tracing, call_qnode)
    _quicken_powers(is_tracing)
    _allow_own_queues()
    _reroute(qml.pauli_measure, pauli_measure)
    _mark_drawn_seeds(is_tracing)
    _flip_traced_numbers(is_tracing)
    for loop in ForLoopCallable, WhileLoopCallable:
        _offer_operations(loop, is_tracing, new_offer)


def prepare_process() -> None:
    """What has to be in place before any tracing, since arguments and devices are made earlier."""
    if "JAX_ENABLE_X64" not in os.environ:
        jax.config.update("jax_enable_x64", True)
    source_info_util.register_exclusion(os.path.dirname(os.path.dirname(__file__)) + os.sep)
    _note_origins_of_generators()
    _reroute(qml.specs, _specs)
    _compile_anew_under_trackers()
    _let_tensors_stand_for_arrays()


def _let_tensors_stand_for_arrays() -> None:
    """Results for PennyLane's tensors are such tensors. Programs for 0.1.0 take them for JAX's."""
    qml.numpy.tensor.at = property(lambda self: jax.numpy.asarray(self).at)
    qml.numpy.tensor.block_until_ready = lambda self: self


def _restore_names_of_core(is_tracing: Condition) -> None:
    """PennyLane 0.45 uses these, which JAX 0.10 deprecates and later versions lack."""
    original = vars(jax.core).get("__getattr__")

    def find(name: str) -> Any:
        if name in ("is_concrete", "concrete_or_error") and is_tracing():
            return getattr(core, name)
        if original is None:
            raise AttributeError(f"module 'jax.core' has no attribute {name!r}")
        return original(name)

    vars(jax.core)["__getattr__"] = find


def _check_hashes_of_tracers(is_tracing: Condition, check: Callable[[FrameType], None]) -> None:
    """PennyLane gives tracers a hash. `check` sees the frame that asks for one, and may raise."""
    original = jax_internals.Tracer.__hash__

    def checked(tracer: jax.core.Tracer) -> int:
        if is_tracing():
            check(sys._getframe(1))
        return original(tracer)

    jax_internals.Tracer.__hash__ = checked


def _intercept_qnode_calls(is_tracing: Condition, call: QNodeCall) -> None:
    """PennyLane hands its loops and derivatives to a compiler, but not the call of a QNode."""
    original = qml.QNode.__call__

    @functools.wraps(original)
    def intercepted(self: qml.QNode, /, *args: Any, **kwargs: Any) -> Any:
        return call(self, args, kwargs) if is_tracing() else original(self, *args, **kwargs)

    qml.QNode.__call__ = intercepted


def _quicken_powers(is_tracing: Condition) -> None:
    """PennyLane's `Pow` multiplies the Pauli words of its base once for each factor."""
    original = qml.ops.Pow.__init__

    @functools.wraps(original)
    def init(self: qml.ops.Pow, /, base: Any = None, z: Any = 1, id: str | None = None) -> None:
        if not (isinstance(z, int) and z > 64 and is_tracing() and base.pauli_rep):
            return original(self, base, z, id)
        original(self, base, 1, id)
        self.hyperparameters["z"], self.scalar, self._name = z, z, f"{base.name}**{z}"
        for bit in f"{z:b}"[1:] if self._pauli_rep else ():
            self._pauli_rep = self._pauli_rep @ self._pauli_rep
            if bit == "1":
                self._pauli_rep = self._pauli_rep @ base.pauli_rep

    qml.ops.Pow.__init__ = init


def _reroute(function: Any, around: Callable[..., Any]) -> None:
    """Makes it call `around(original, ...)`, also for those who have imported it by name."""

    def rerouted(*args: Any, _ketjit_call: Any = None, **kwargs: Any) -> Any:
        return _ketjit_call(*args, **kwargs)

    original = FunctionType(function.__code__, function.__globals__, None, function.__defaults__)
    function.__signature__ = inspect.signature(function)
    function.__code__, function.__defaults__ = rerouted.__code__, None
    function.__kwdefaults__ = {"_ketjit_call": functools.partial(around, original)}


def _mark_drawn_seeds(is_tracing: Condition) -> None:
    """A classical shadow without a seed draws one, which would fix its bases for all calls."""

    def marked(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        measurement = original(*args, **kwargs)
        given = inspect.signature(original).bind(*args, **kwargs).arguments.get("seed")
        if given is None and is_tracing():
            measurement.seed = pennylane_internals.DrawnSeed(measurement.seed)
        return measurement

    _reroute(qml.classical_shadow, marked)
    _reroute(qml.shadow_expval, marked)


def _flip_traced_numbers(is_tracing: Condition) -> None:
    """`FlipSign` finds the bits only of a Python int. Here the first bit keeps any excess."""
    original = qml.FlipSign.__init__

    @functools.wraps(original)
    def init(self: qml.FlipSign, /, n: Any, wires: Any, id: str | None = None) -> None:
        if is_tracing() and getattr(n, "shape", None) == ():
            wires = qml.wires.Wires(wires)
            first, *rest = (n.astype(int) >> k for k in reversed(range(len(wires))))
            n = [first, *(x & 1 for x in rest)] if isinstance(n, jax.core.Tracer) else int(n)
        original(self, n, wires, id)

    qml.FlipSign.__init__ = init


def _offer_operations(cls: Any, is_tracing: Condition, new_offer: Callable[[], Any]) -> None:
    """An offer runs the loop, and then has its `operation`. Copies of a loop share theirs."""
    original = cls.__call__
    offer = functools.cached_property(lambda _: new_offer())
    offer.__set_name__(cls, "_ketjit_offer")

    @functools.wraps(original)
    def call(self: Any, /, *carry: Any) -> Any:
        run = functools.partial(original, self)
        return self._ketjit_offer(run, *carry) if is_tracing() else run(*carry)

    cls._ketjit_offer, cls.__call__ = offer, call
    cls.operation = property(lambda self: self._ketjit_offer.operation)


def _specs(original: Callable[..., Any], qnode: Any, *args: Any, **kwargs: Any) -> Any:
    """`qml.specs` builds a compiled QNode's tape in Python. Where it cannot, `resources` can."""
    if not type(qnode).__module__.startswith("ketjit."):
        return original(qnode, *args, **kwargs)
    advice = "Call .resources(*args) of the compiled function, which counts what it runs."
    if not isinstance(qnode, qml.QNode):
        raise ValueError(f"qml.specs takes only a QNode, compiled or not. {advice}")
    count = original(qnode.user_function, *args, **kwargs)

    def specs(*args: Any, **kwargs: Any) -> Any:
        try:
            return count(*args, **kwargs)
        except Exception as error:
            raise ValueError(f"qml.specs cannot build this circuit: {error}\n{advice}") from error

    return specs


def _allow_own_queues() -> None:
    """PennyLane has one stack of queues for all threads. One that traces uses its own."""
    manager = qml.QueuingManager
    queues = manager._queues = pennylane_internals.queues
    manager.add_active_queue = staticmethod(lambda queue: queues.stack.append(queue))
    manager.remove_active_queue = staticmethod(lambda: queues.stack.pop())
    manager.recording = staticmethod(lambda: bool(queues.stack))
    manager.active_context = staticmethod(lambda: queues.stack[-1] if queues.stack else None)
    # Many of PennyLane's functions are decorated with it already, and hold on to this function.
    manager.stop_recording.__wrapped__.__code__ = _stop_recording.__code__


def _stop_recording(cls: type[qml.QueuingManager]) -> Iterator[None]:
    previous, cls._queues.stack = cls._queues.stack, []
    try:
        yield
    finally:
        cls._queues.stack = previous


def _note_origins_of_generators() -> None:
    """Lets a device tell whether it was given a seed, and in which process it was made.

    A device without a seed takes one from NumPy's global generator, and keeps no sign of that.
    This only adds attributes, which nothing but tracing reads.
    """
    original = qml.devices.Device.__init__

    @functools.wraps(original)
    def init(self: qml.devices.Device, /, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        self._ketjit_process = os.getpid()

    def new(cls: Any, /, *args: Any, **kwargs: Any) -> qml.devices.Device:
        device = object.__new__(cls)
        names = [*inspect.signature(cls.__init__).parameters][1:] if len(args) > 1 else []
        seed = kwargs.get("seed", dict(zip(names, args)).get("seed", "global"))
        object.__setattr__(device, "_ketjit_unseeded", isinstance(seed, str))
        return device

    qml.devices.Device.__init__ = init
    qml.devices.Device.__new__ = staticmethod(new)


def _compile_anew_under_trackers() -> None:
    """`default.clifford` runs its circuits itself while it is tracked. JAX's caches must know."""
    tracked = jax.make_user_context(())
    init, enter, leave = qml.Tracker.__init__, qml.Tracker.__enter__, qml.Tracker.__exit__

    @functools.wraps(init)
    def note_device(self: qml.Tracker, /, dev: Any = None, *args: Any, **kwargs: Any) -> None:
        init(self, dev, *args, **kwargs)
        if isinstance(dev, qml.devices.DefaultClifford):
            self._ketjit_device, self._ketjit_contexts = id(dev), []

    def begin(self: qml.Tracker) -> qml.Tracker:
        if hasattr(self, "_ketjit_device"):
            self._ketjit_contexts.append(tracked((*tracked.value, self._ketjit_device)))
            self._ketjit_contexts[-1].__enter__()
        return enter(self)

    def end(self: qml.Tracker, *details: Any) -> None:
        if getattr(self, "_ketjit_contexts", None):
            self._ketjit_contexts.pop().__exit__(None, None, None)
        leave(self, *details)

    qml.Tracker.__init__, qml.Tracker.__enter__, qml.Tracker.__exit__ = note_device, begin, end
