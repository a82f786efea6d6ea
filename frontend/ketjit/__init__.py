"""A just-in-time compiler for programs that mix PennyLane circuits with JAX code."""

from importlib import metadata as _metadata

from ketjit import _context, _jax, _pennylane, debug, multiobjective, passes, runtime
from ketjit._about import about
from ketjit._autograph import autograph_source, disable_autograph, run_autograph
from ketjit._callbacks import accelerate, debug_assert, pure_callback
from ketjit._control_flow.branches import cond, switch
from ketjit._control_flow.loops import for_loop, while_loop
from ketjit._control_flow.measure import measure
from ketjit._control_flow.modifiers import adjoint, ctrl
from ketjit._derivatives import grad, hessian, jacobian, jvp, value_and_grad, vjp
from ketjit._devices import NativeDevice
from ketjit._errors import CompileError, DifferentiableCompileError
from ketjit._qjit import QJIT, qjit
from ketjit._tracing.hashing import checked_hash as _checked_hash
from ketjit._tracing.qnode import call_qnode as _call_qnode
from ketjit._vmap import vmap

__version__ = _metadata.version("ketjit")

_jax.enable_x64_unless_chosen()
_jax.Tracer.__hash__ = _checked_hash
_pennylane.allow_own_queues()
_pennylane.note_processes_of_devices()
_pennylane.quicken_powers(_context.is_tracing)
_pennylane.intercept_qnode_calls(_context.is_tracing, _call_qnode)

__all__ = [
    "QJIT",
    "CompileError",
    "DifferentiableCompileError",
    "NativeDevice",
    "about",
    "accelerate",
    "adjoint",
    "autograph_source",
    "cond",
    "ctrl",
    "debug",
    "debug_assert",
    "disable_autograph",
    "for_loop",
    "grad",
    "hessian",
    "jacobian",
    "jvp",
    "measure",
    "multiobjective",
    "passes",
    "pure_callback",
    "qjit",
    "run_autograph",
    "runtime",
    "switch",
    "value_and_grad",
    "vjp",
    "vmap",
    "while_loop",
]
