"""`qml.evolve` and `qml.exp`: as rotations, as a small matrix, or as an evolution of the state."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np
import pennylane as qml

from ketjit._base.jaxpr_tools import is_traced
from ketjit._capture.builder import Builder, as_array
from ketjit._dynamics.hamiltonians import Hamiltonian, Numbers, real_if_close, required_real
from ketjit._operators import excitations, exponentials, matrices
from ketjit._operators.monomials import monomial
from ketjit._operators.operators import Modifiers, add_all, add_matrix, add_other
from ketjit_mlir.simulators import SUBSPACE, Feature

# A matrix is one step of the engine on so many wires, and quick to compute on the fewer of them.
_MOST_WIRES_OF_A_STEP, _FEW_WIRES = 5, 3
_LARGE_STATE = 16  # On so many wires, a small matrix pays however it has to be computed.
_WIDE_STATE = 29  # From here on, only a light cone or a sector is likely to fit.


@add_other.register(qml.ops.Exp)
def _exponential(op: qml.ops.Exp, builder: Builder, mods: Modifiers) -> None:
    if excitations.add_exponential(op, builder, mods):
        return None
    if (rotations := exponentials.pauli_rotations(op, builder)) is not None:
        return add_all(rotations, builder, mods)
    if not can_evolve(op, builder) or _is_best_as_a_matrix(op, builder):
        return add_matrix(op, builder, mods)
    hamiltonian = Hamiltonian.of([op.base], builder)
    if hamiltonian is None:
        return add_matrix(op, builder, mods)
    coefficients = hamiltonian.coefficients(builder.row(_time(op), 0)[None])
    if proportions := _proportions(op, hamiltonian, builder):
        coefficients = coefficients.real
    fits = len(op.wires) <= matrices.MOST_WIRES
    # Only a matrix can apply an exponential that is not unitary.
    if jnp.iscomplexobj(coefficients) and (fits or not is_traced(coefficients)):
        if not fits:
            raise builder.error(f"{op.name} is not unitary, and has too many wires for a matrix.")
        return add_matrix(op, builder, mods)
    if fits and _takes_longer_than_a_matrix(coefficients, len(op.wires), builder):
        return add_matrix(op, builder, mods)
    coefficients = required_real(coefficients, op.name, builder.site)
    hamiltonian.add_evolution(coefficients, builder, mods, proportions)


def _proportions(op: qml.ops.Exp, hamiltonian: Hamiltonian, builder: Builder) -> tuple[float, ...]:
    """Constants of which the coefficients are a real multiple, if any. They show what is kept."""
    parts = excitations.factorised(op)
    if parts is None or not matrices.is_constant(parts.base):
        return ()
    own = hamiltonian if parts.base is op.base else Hamiltonian.of([parts.base], builder)
    if own is None or (own.wires, own.words) != (hamiltonian.wires, hamiltonian.words):
        return ()
    weights = own.coefficients(np.array([1j * parts.constant]))
    is_usable = not jnp.iscomplexobj(weights) and np.isfinite(weights).all()
    return tuple(weights.tolist()) if is_usable else ()


def can_evolve(op: qml.operation.Operator, builder: Builder) -> bool:
    """Whether the simulator will. If not, the operator has to be small enough for a matrix."""
    obstacle = builder.target.obstacle_to(Feature.EVOLUTION)
    if obstacle and len(op.wires) > matrices.MOST_WIRES:
        raise builder.error(
            f"{op.name} has too many wires for a matrix, and {obstacle} cannot apply it to the "
            "state. Use qml.TrotterProduct, or a state vector."
        )
    return not obstacle


def is_small_part(op: qml.operation.Operator, builder: Builder) -> bool:
    """Whether it has few wires, and the state many."""
    target = builder.target
    return len(op.wires) <= _MOST_WIRES_OF_A_STEP and len(target.indices) >= _LARGE_STATE


def _is_best_as_a_matrix(op: qml.ops.Exp, builder: Builder) -> bool:
    # A traced matrix has no shift rule, stays in every light cone, and may leave any sector.
    is_wide = len(builder.target.indices) >= _WIDE_STATE
    if (builder.target.shots or is_wide) and not matrices.is_constant(op):
        return False
    if builder.target.simulator is SUBSPACE:
        return False  # It has to see the words.
    most = _MOST_WIRES_OF_A_STEP if matrices.is_constant(op.base) else _FEW_WIRES
    return len(op.wires) <= most or is_small_part(op, builder)


def _takes_longer_than_a_matrix(coefficients: Numbers, wires: int, builder: Builder) -> bool:
    """It does if the Hamiltonian is nearly dense, or is known to need very many products."""
    is_dense = len(coefficients) > 4 * 2**wires
    if is_traced(coefficients):
        return is_dense and not builder.target.shots
    return is_dense or bool(abs(coefficients).sum() * len(coefficients) > 20 * 4**wires)


def _time(op: qml.ops.Exp) -> Numbers:
    if isinstance(op, qml.ops.Evolution):
        return real_if_close(op.param)
    factor = as_array(op.coeff)
    found = monomial(factor)
    is_imaginary = found is not None and not np.any(np.real(found.constant))
    return -factor.imag if is_imaginary else 1j * factor
