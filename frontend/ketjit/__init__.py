"""A just-in-time compiler for programs that mix PennyLane circuits with JAX code."""

from importlib import metadata as _metadata

from ketjit import _dynamics, debug, multiobjective, passes, runtime  # noqa: F401
from ketjit._api.about import about
from ketjit._api.loaded import load
from ketjit._api.mitigation import mitigate_with_zne
from ketjit._api.pennylane_loops import Offer as _Offer
from ketjit._api.pipelines import pipeline
from ketjit._api.qjit import QJIT, qjit
from ketjit._api.vmap import vmap
from ketjit._autograph import autograph_source, disable_autograph, run_autograph
from ketjit._base import tracing_state as _tracing_state
from ketjit._base.errors import CompileError, DifferentiableCompileError
from ketjit._callbacks import accelerate, debug_assert, pure_callback
from ketjit._capture.hashing import check_hash as _check_hash
from ketjit._compat import patches as _patches
from ketjit._control_flow.branches import cond, switch
from ketjit._control_flow.loops import for_loop, while_loop
from ketjit._control_flow.measure import measure
from ketjit._control_flow.measure import pauli_measure as _pauli_measure
from ketjit._control_flow.modifiers import adjoint, ctrl
from ketjit._derivatives import grad, hessian, jacobian, jvp, value_and_grad, vjp
from ketjit._devices import NativeDevice, Target
from ketjit._measurements.truncation import discarded_weight
from ketjit._qnode.metric import metric_tensor
from ketjit._qnode.qnode import call_qnode as _call_qnode
from ketjit_runtime import TruncationWarning
from ketjit_runtime import register_calls as _register_calls

__version__ = _metadata.version("ketjit")

_patches.prepare_process()
_patches.install(_tracing_state.is_tracing, _call_qnode, _check_hash, _pauli_measure, _Offer)
_register_calls()  # For programs that JAX has exported or serialised in another process.

__all__ = [
    "QJIT",
    "CompileError",
    "DifferentiableCompileError",
    "NativeDevice",
    "Target",
    "TruncationWarning",
    "about",
    "accelerate",
    "adjoint",
    "autograph_source",
    "cond",
    "ctrl",
    "debug",
    "debug_assert",
    "disable_autograph",
    "discarded_weight",
    "for_loop",
    "grad",
    "hessian",
    "jacobian",
    "jvp",
    "load",
    "measure",
    "metric_tensor",
    "mitigate_with_zne",
    "multiobjective",
    "passes",
    "pipeline",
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
