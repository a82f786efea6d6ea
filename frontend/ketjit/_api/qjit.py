"""`qjit`, and the compiled function that it returns."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import inspect
import operator
import os
import weakref
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, overload

import jax
import pennylane as qml

import ketjit_runtime
from ketjit import _exports
from ketjit._api import bridges, signatures
from ketjit._api.advice import advice
from ketjit._api.as_qnode import AsQNode
from ketjit._api.options import check_catalyst_options, choose_passes, choose_target
from ketjit._api.sharding import mesh_for_states
from ketjit._api.specialising import Specialiser
from ketjit._autograph import convert, run_autograph
from ketjit._base.errors import CompileError, NeedsValue, located
from ketjit._base.tracing_state import Options, current_options, tracing
from ketjit._base.wrappers import Function, require_callable, wraps
from ketjit._capture.queue import Queue, current_target
from ketjit._compat import jax_internals
from ketjit._devices import Target
from ketjit._measurements import tallies
from ketjit._primitives import random_keys
from ketjit._qnode.arguments import is_measurement
from ketjit._qnode.seeds import numbering_calls
from ketjit._saving import saving, trees
from ketjit._staging.lowering import WITHOUT_PASSES
from ketjit._staging.workspace import new_folder
from ketjit_mlir.migration import stamp
from ketjit_mlir.simulators import BUILT_IN


class QJIT:
    """What `qjit` returns. It compiles once for each set of shapes, dtypes and static values."""

    user_function: Function
    _jitted: Specialiser
    _latest: signatures.Signature | None
    _methods: dict[int, QJIT]
    _relatives: dict[Any, Any]

    def __init__(
        self,
        fn: Function,
        options: Options,
        static_argnums: Any = None,
        static_argnames: Any = None,
    ) -> None:
        wraps(fn)(self)
        self._options = options
        self._static = signatures.Static(_plain(fn), static_argnums, static_argnames)
        self._become(fn)

    def _become(self, fn: Function) -> None:
        # Not by `setattr`, which a compiled QNode passes on to its QNode.
        vars(self).update(user_function=fn, _latest=None, _methods={}, _relatives={})
        vars(self)["_jitted"] = self._jit(self._options)

    def _like(self, fn: Function) -> QJIT:
        return _compiled(fn, self._options, self._static.numbers, self._static.names)

    def _jit(self, options: Options) -> Specialiser:
        """The jitted function, with its QNodes compiled under these options."""
        # JAX's caches outlive this object, so the function must not keep it alive.
        owner, fn = weakref.ref(self), _plain(self.user_function)
        run = convert(fn, options.autograph_include) if options.autograph else fn

        def traced(*args: Any, **kwargs: Any) -> Any:
            with (
                advice(options.autograph),
                numbering_calls(),
                tracing(_inherit(options)),
                random_keys.numbering_sites(),
                Queue(None),
            ):
                result = run(*args, **kwargs)
            _refuse_measurements(result)
            return result

        def note(signature: signatures.Signature) -> None:
            if (compiled := owner()) is not None and options is compiled._options:
                if compiled._latest is None:
                    weakref.finalize(compiled, ketjit_runtime.release_caches).atexit = False
                compiled._latest = signature

        name = signatures.plain_name(fn)
        return Specialiser(traced, name, self._static, note, options.shapes_vary)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if current_target() is not None:
            # Its gates belong to the circuit that calls it, and `jax.jit` would hide them.
            args, kwargs = self._static.as_arrays(args, kwargs)
            fn, options = _plain(self.user_function), self._options
            run = run_autograph(fn, *options.autograph_include) if options.autograph else fn
            with tracing(_inherit(options)):
                return run(*args, **kwargs)
        result = self._jitted(*args, **kwargs)
        return tallies.for_the_caller(result) if self._options.counts == "dict" else result

    def __getattr__(self, name: str) -> Any:
        # `qml.qnn.TorchLayer` reads these two of its QNode, and so takes any compiled function.
        if name in ("func", "interface"):
            return self.user_function if name == "func" else "auto"
        raise AttributeError(f"a compiled function has no attribute {name!r}")

    @property
    def original_function(self) -> Function:
        """The function as it was before `qjit`."""
        return self.user_function

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if isinstance(self.user_function, classmethod):
            instance = owner or type(instance)
        if instance is None or isinstance(self.user_function, staticmethod):
            return self
        if 0 in self._static.numbers or not jax.tree_util.all_leaves([instance]):
            return _Bound(self, instance, (instance,))
        # Any other object is a constant of its own compiled function.
        if id(instance) not in self._methods:
            try:
                get = weakref.ref(instance)
                weakref.finalize(instance, self._methods.pop, id(instance))
            except TypeError:
                get = lambda: instance  # type: ignore[assignment]  # noqa: E731
            method = signatures.bind_first(_plain(self.user_function), get)
            numbers = [k - 1 for k in self._static.numbers]
            self._methods[id(instance)] = QJIT(method, self._options, numbers, self._static.names)
        return _Bound(self._methods[id(instance)], instance, ())

    def __reduce__(self) -> Any:
        module = inspect.getmodule(self)
        with contextlib.suppress(AttributeError):
            if operator.attrgetter(self.__qualname__)(module) is self:
                return self.__qualname__
        static = self._static
        return _compiled, (self.user_function, self._options, static.numbers, static.names)

    def _traced(self) -> Any:
        if self._latest is None:
            known = signatures.parameters_of(self.user_function) == []
            return self._jitted.trace() if known else None
        return self._jitted.flat.trace(*self._latest.arguments)

    @property
    def jaxpr(self) -> Any:
        """The jaxpr of the latest compilation, or None before the first."""
        traced = self._traced()
        return traced and traced.jaxpr

    @property
    def mlir(self) -> str | None:
        """The IR of the latest compilation, with its `quantum` and `gradient` ops."""
        traced = self._traced()
        if traced is None:
            return None
        module = jax_internals.lower_with_rules(traced, WITHOUT_PASSES)
        with module.context:
            stamp(module)
        return str(module.operation.get_asm())

    @property
    def mlir_opt(self) -> str | None:
        """The IR of the latest compilation after all passes, as XLA receives it."""
        traced = self._traced()
        return traced and traced.lower().as_text()

    def resources(self, /, *args: Any, **kwargs: Any) -> _exports.Resources:
        """The `gates`, `depth`, `wires` and `state_bytes` of one call, after optimisation.

        `two_qubit_gates` and `two_qubit_depth` count those alone, and `print` gives a table.
        `simulator` names what runs the largest circuit, and `reason` says why. Nothing is
        simulated: every mid-circuit measurement gives 0, and so does every result.
        """
        return _exports.count_resources(self._jit_with, args, kwargs)

    def to_openqasm(self, /, *args: Any, **kwargs: Any) -> str:
        """The circuit that these arguments give, as OpenQASM 3."""
        return _exports.to_openqasm(self._jit_with, args, kwargs)

    def to_qir(self, /, *args: Any, **kwargs: Any) -> str:
        """The circuit that these arguments give, as QIR. It needs `pyqir`.

        It has the base profile, or the adaptive one where there is feedback.
        """
        return _exports.to_qir(self._jit_with, args, kwargs)

    def save(self, path: str | os.PathLike[str], /, *args: Any, **kwargs: Any) -> None:
        """Writes the program for these arguments' shapes to a file, which `ketjit.load` runs.

        A `jax.ShapeDtypeStruct` serves for an array. A Python callback cannot be saved, nor can a
        device that is not built in.
        """
        if not isinstance(path, str | bytes | os.PathLike):
            raise TypeError(f"save takes a path first, not a {type(path).__name__}.")
        names, jitted = signatures.positional_names(self.user_function), self._for(args)._jitted
        call = jax.tree.map(bridges.without_framework, trees.by_position(names, args, kwargs))
        saving.save(Path(os.fsdecode(path)), jitted, names, call, jitted.static_leaves(*call))

    def _for(self, args: tuple[Any, ...]) -> QJIT:
        """The function that serves these arguments."""
        return self

    def clear_cache(self) -> None:
        """Forgets all compilations. The next call traces the function again."""
        self._jitted.clear_cache()
        for other in (*self._methods.values(), *self._relatives.values()):
            other.clear_cache()
        self._latest, self._jitted = None, self._jit(self._options)
        ketjit_runtime.release_caches()

    def _jit_with(self, **changes: Any) -> Any:
        return self._jit(dataclasses.replace(self._options, workspace=None, **changes)).detached

    @property
    def workspace(self) -> Path | None:
        """The folder that `keep_intermediate` writes to."""
        return self._options.workspace


class CompiledQNode(AsQNode, QJIT):
    """What `qjit` returns for a QNode."""

    __init__ = QJIT.__init__

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return QJIT.__call__(self._for(args), *args, **kwargs)


# `qml.draw` and `qml.matrix` know a compiled function by this name.
CompiledQNode.__name__ = QJIT.__name__


def _compiled(fn: Function, options: Options, static_argnums: Any, static_argnames: Any) -> QJIT:
    kind = CompiledQNode if isinstance(fn, qml.QNode) else QJIT
    return kind(fn, options, static_argnums, static_argnames)


def _plain(fn: Any) -> Function:
    return fn.__func__ if isinstance(fn, staticmethod | classmethod) else fn


class _Bound:
    """A compiled method of one object."""

    def __init__(self, compiled: QJIT, instance: Any, leading: tuple[Any, ...]) -> None:
        self._compiled, self._instance, self._leading = compiled, instance, leading

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._compiled(*self._leading, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(self._compiled, name)
        takes_arguments = name in ("resources", "to_openqasm", "to_qir")
        return functools.partial(found, *self._leading) if takes_arguments else found

    def save(self, path: str | os.PathLike[str], /, *args: Any, **kwargs: Any) -> None:
        self._compiled.save(path, *self._leading, *args, **kwargs)


def _refuse_measurements(result: Any) -> None:
    if any(map(is_measurement, jax.tree.leaves(result, is_measurement))):
        message = "the function returns a measurement, but is no QNode. Decorate it with qml.qnode."
        raise CompileError(located(message))


def _inherit(options: Options) -> Options:
    """Inside another `qjit`, the options that were left alone are that one's."""
    changed = {
        k: v for k, v in vars(options).items() if v != getattr(Options, k) or k == "autograph"
    }
    return dataclasses.replace(current_options() or options, **changed)


@overload
def qjit(fn: Function, **options: Any) -> QJIT: ...
@overload
def qjit(fn: None = None, **options: Any) -> functools.partial[QJIT]: ...
def qjit(
    fn: Function | None = None,
    *,
    autograph: bool = False,
    autograph_include: Iterable[str] = (),
    static_argnums: int | Iterable[int] | None = None,
    static_argnames: str | Iterable[str] | None = None,
    seed: int | None = None,
    keep_intermediate: bool = False,
    precision: str | None = None,
    builtin_devices: bool = True,
    passes: Sequence[Any] | None = None,
    simulator: str | None = None,
    counts: str = "arrays",
    abstracted_axes: Any = None,
    disable_assertions: bool = False,
    shard_state: jax.sharding.Mesh | None = None,
    target: Target | str | None = None,
    **catalyst_options: Any,
) -> Any:
    """Compiles a function that mixes JAX code with any number of QNodes.

    Args:
        fn: the function. Without it, `qjit` returns a decorator. If all its parameters are
            annotated with a type or a `jax.ShapeDtypeStruct`, it compiles at once.
        autograph: whether Python's own `if`, `for` and `while` may depend on traced values.
        autograph_include: the installed modules whose functions AutoGraph converts as well.
        static_argnums: the positions of arguments that are constants of each compilation.
        static_argnames: their names.
        seed: makes every call draw the same samples.
        keep_intermediate: writes the IR after each pass into a new folder, `.workspace`.
        precision: "single" or "double", for the simulators' states.
        builtin_devices: whether `default.qubit`, `lightning.qubit`, `default.mixed`,
            `default.clifford` and `default.tensor` run on ketjit's own simulators.
        passes: the optimisations to run, by name or as objects; by default, all the built-in ones.
        simulator: "statevector", "density", "subspace", "stabilizer", "trajectories", "mps" or
            "xla", for every QNode on a built-in device. By default the compiler chooses the
            cheapest exact one for each circuit.
        counts: with "dict", a call outside any trace gives `qml.counts` as dictionaries.
        abstracted_axes: Catalyst's names for axes whose sizes vary. Each size compiles anew.
        disable_assertions: leaves out every `debug_assert`.
        shard_state: a mesh of a power of two of devices, over which each state is split. With
            simulator="xla", which is for GPUs, the shards run plain StableHLO.
        target: a `Target`. Circuits are compiled to its gates and its coupling graph, and then
            run, counted and exported in that form.
    """
    given = {
        name: value for name, value in locals().items() if name not in ("fn", "catalyst_options")
    }
    check_catalyst_options(catalyst_options)
    if precision not in (None, "single", "double"):
        raise ValueError(f"qjit: precision must be 'single' or 'double', not {precision!r}.")
    if simulator not in (None, *BUILT_IN):
        raise ValueError(f"qjit: simulator must be one of {list(BUILT_IN)}, not {simulator!r}.")
    if counts not in ("arrays", "dict"):
        raise ValueError(f"qjit: counts must be 'arrays' or 'dict', not {counts!r}.")
    if seed is not None and not 0 <= operator.index(seed) < 2**63:
        raise ValueError(f"qjit: the seed must be from 0 to 2**63 - 1, not {seed}.")
    if fn is None:
        return functools.partial(qjit, **given, **catalyst_options)
    require_callable("qjit", _plain(fn))
    workspace = new_folder(Path.cwd(), signatures.plain_name(fn)) if keep_intermediate else None
    options = Options(
        seed=None if seed is None else operator.index(seed),
        precision=precision,
        builtin_devices=builtin_devices,
        counts=counts,
        disable_assertions=disable_assertions,
        shapes_vary=abstracted_axes is not None,
        autograph=autograph,
        autograph_include=tuple(autograph_include),
        passes=choose_passes(passes),
        simulator=simulator,
        shard_state=mesh_for_states(shard_state),
        target=choose_target(target),
        workspace=workspace,
    )
    compiled = _compiled(fn, options, static_argnums, static_argnames)
    annotated = None if compiled._static else signatures.from_annotations(fn)
    if annotated is not None:
        # An integer that decides a shape has no value until the first call.
        waits = any(x.dtype.kind in "biu" and not x.shape for x in jax.tree.leaves(annotated))
        with contextlib.suppress(*[NeedsValue] * waits):
            compiled._jitted.trace(*annotated).lower().compile()
    return compiled
