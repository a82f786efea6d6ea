"""A way to make each operator and template that PennyLane lists."""

import inspect

import numpy as np
import pennylane as qml
import scipy.sparse
import scipy.stats

from support import uneven

W = [3, 0, 4, 1, 2, 5]
U1, U2 = (scipy.stats.unitary_group.rvs(n, random_state=n) for n in (2, 4))
STATE = U2[0]


def hamiltonian(c=(0.4, -0.7, 0.2)):
    return qml.Hamiltonian(c, [qml.X(3) @ qml.Z(0), qml.Y(0), qml.Z(3) @ qml.Z(4)])


def block(weights, wires):
    qml.CRY(weights[0], wires)
    qml.RX(weights[1], wires[0])


def slice_of_time(time, wires):
    qml.RX(time, wires[0])
    qml.IsingZZ(time, wires)


def case(make, *params, traced=True, fresh=False):
    """`traced` is false where PennyLane's own `jax.jit` cannot trace the parameters either."""
    return make, params, traced, fresh


CASES = {
    "GlobalPhase": case(qml.GlobalPhase, 0.4),
    "Identity": case(lambda: qml.Identity(W[:2])),
    "Barrier": case(lambda: qml.Barrier(W)),
    "Snapshot": case(qml.Snapshot),
    "WireCut": case(lambda: qml.WireCut(0)),
    "IntegerComparator": case(lambda: qml.IntegerComparator(3, geq=False, wires=W[:4])),
    "QubitUnitary": case(lambda u: qml.QubitUnitary(u, W[:2]), U2),
    "QubitUnitary sparse": case(lambda: qml.QubitUnitary(scipy.sparse.csr_matrix(U2), W[:2])),
    "DiagonalQubitUnitary": case(lambda d: qml.DiagonalQubitUnitary(d, W[:2]), STATE / abs(STATE)),
    "BlockEncode": case(lambda a: qml.BlockEncode(a, W[:3]), uneven(2, 3) / 5),
    "Hermitian": case(lambda a: qml.Hermitian(a, 3), np.array([[0, 1j], [-1j, 0]])),
    "MultiRZ": case(lambda x: qml.MultiRZ(x, W[:5]), 0.7),
    "PauliRot": case(lambda x: qml.PauliRot(x, "XIYZY", W[:5]), 0.7),
    "PauliRot identity": case(lambda x: qml.PauliRot(x, "II", W[:2]), 0.7),
    "PCPhase": case(lambda x: qml.PCPhase(x, 3, W[:3]), 0.7),
    "SpecialUnitary": case(lambda x: qml.SpecialUnitary(x, W[:2]), uneven(15)),
    "BasisState": case(lambda b: qml.BasisState(b, W[:3]), np.array([1, 0, 1])),
    "BasisState number": case(lambda b: qml.BasisState(b, W[:3]), 6, fresh=True),
    "StatePrep": case(lambda s: qml.StatePrep(s, W[:2]), STATE, fresh=True),
    "StatePrep late": case(lambda s: qml.StatePrep(s, W[:2]), STATE),
    "StatePrep sparse": case(
        lambda: qml.StatePrep(scipy.sparse.csr_matrix(STATE), W[:2]), fresh=True
    ),
    "Adjoint": case(lambda x: qml.adjoint(qml.U3(*x, 0)), uneven(3)),
    "Controlled": case(lambda x: qml.ctrl(qml.U2(*x, 0), [4, 1], [0, 1]), uneven(2)),
    "ControlledOp": case(lambda x: qml.ctrl(qml.GlobalPhase(x), [4, 1], [0, 1]), 0.6),
    "ControlledQubitUnitary": case(lambda u: qml.ControlledQubitUnitary(u, W[:4], [1, 0]), U2),
    "MultiControlledX": case(lambda: qml.MultiControlledX(W[:5], [1, 0, 0, 1], work_wires=[5])),
    "Evolution": case(lambda t: qml.evolve(hamiltonian(), t), 0.8),
    "Evolution commuting": case(lambda t: qml.evolve(qml.X(0) @ qml.X(1) + 2 * qml.I(2), t), 0.8),
    "Exp": case(lambda t: qml.exp(qml.X(0) @ qml.Y(4), 1j * t), 0.8),
    "Exp real": case(lambda t: qml.exp(qml.X(0), t), 0.3),
    "Pow": case(lambda x: qml.pow(qml.CRX(x, [4, 0]), 3), 0.8),
    "Pow negative": case(lambda x: qml.pow(qml.Rot(*x, 4), -2), uneven(3)),
    "Pow root": case(lambda: qml.pow(qml.SWAP([4, 0]), 0.3)),
    "Pow of a rotation": case(lambda x: qml.pow(qml.RX(x, 0), 0.5), 0.8),
    "Prod": case(lambda x: qml.prod(qml.RX(x, 0), qml.CNOT([0, 3]), qml.T(3)), 0.8),
    "SProd": case(lambda: qml.s_prod(1j, qml.Y(0))),
    "Sum": case(lambda: qml.sum(0.6 * qml.X(0), 0.8 * qml.Z(0) @ qml.Y(3))),
    "ChangeOpBasis": case(lambda x: qml.change_op_basis(qml.SX(0), qml.CRZ(x, [1, 0])), 0.8),
    "AmplitudeEmbedding": case(
        lambda s: qml.AmplitudeEmbedding(s, W[:3], pad_with=0.3), uneven(5), fresh=True
    ),
    "AngleEmbedding": case(lambda x: qml.AngleEmbedding(x, W[:3], "Y"), uneven(3)),
    "BasisEmbedding": case(lambda b: qml.BasisEmbedding(b, W[:3]), np.array([1, 1, 0])),
    "IQPEmbedding": case(lambda x: qml.IQPEmbedding(x, W[:3], 2), uneven(3)),
    "QAOAEmbedding": case(lambda x, w: qml.QAOAEmbedding(x, w, W[:3]), uneven(2), uneven(2, 6)),
    "ArbitraryStatePreparation": case(lambda w: qml.ArbitraryStatePreparation(w, W[:2]), uneven(6)),
    "CosineWindow": case(lambda: qml.CosineWindow(W[:3]), fresh=True),
    "MottonenStatePreparation": case(lambda s: qml.MottonenStatePreparation(s, W[:2]), STATE),
    "Superposition": case(
        lambda c: qml.Superposition(c, [[1, 1, 1], [0, 1, 0]], W[:3], 5), np.array([0.6, 0.8])
    ),
    "QROMStatePreparation": case(
        lambda s: qml.QROMStatePreparation(s, W[:2], W[2:5], [5]), abs(STATE), traced=False
    ),
    "MPSPrep": case(
        lambda a, b: qml.MPSPrep([a, b], W[:2], [5]), np.diag([0.6, 0.8]), U1, fresh=True
    ),
    "MultiplexerStatePreparation": case(lambda s: qml.MultiplexerStatePreparation(s, W[:2]), STATE),
    "ArbitraryUnitary": case(lambda w: qml.ArbitraryUnitary(w, W[:2]), uneven(15)),
    "ApproxTimeEvolution": case(
        lambda c, t: qml.ApproxTimeEvolution(hamiltonian(c), t, 2), uneven(3), 0.4
    ),
    "CommutingEvolution": case(
        lambda t: qml.CommutingEvolution(qml.X(0) @ qml.Y(1) - qml.Y(0) @ qml.X(1), t), 0.4
    ),
    "QDrift": case(lambda t: qml.QDrift(hamiltonian(), t, 4, seed=3), 0.4),
    "TrotterProduct": case(
        lambda c, t: qml.TrotterProduct(hamiltonian(c), t, 2, 2), uneven(3), 0.4
    ),
    "TrotterizedQfunc": case(lambda t: qml.trotterize(slice_of_time, 2)(t, wires=W[:2]), 0.4),
    "IQP": case(lambda w: qml.IQP(w, 3, [[[0]], [[1, 2]]]), uneven(2)),
    "Permute": case(lambda: qml.Permute([0, 4, 3], W[:3])),
    "QFT": case(lambda: qml.QFT(W[:4])),
    "AQFT": case(lambda: qml.AQFT(1, W[:4])),
    "QuantumPhaseEstimation": case(lambda u: qml.QuantumPhaseEstimation(u, [3], [0, 4]), U1),
    "GroverOperator": case(lambda: qml.GroverOperator(W[:4])),
    "HilbertSchmidt": case(lambda x: qml.HilbertSchmidt(qml.RZ(x, 1), qml.SX(0)), 0.4),
    "LocalHilbertSchmidt": case(
        lambda x: qml.LocalHilbertSchmidt(qml.CRZ(x, [2, 3]), qml.CZ([0, 1])), 0.4
    ),
    "FlipSign": case(lambda: qml.FlipSign([1, 0, 0], W[:3])),
    "BasisRotation": case(lambda u: qml.BasisRotation(wires=W[:4], unitary_matrix=u), U2),
    "QuantumMonteCarlo": case(
        lambda: qml.QuantumMonteCarlo(np.array([0.3, 0.7]), lambda i: 0.2 + i / 3, W[:2], W[2:4])
    ),
    "FABLE": case(lambda a: qml.FABLE(a, W[:3], tol=0), uneven(2, 2) / 3),
    "Select": case(lambda x: qml.Select([qml.RX(x, 3), qml.Y(0), qml.S(3)], [4, 1]), 0.4),
    "PrepSelPrep": case(lambda c: qml.PrepSelPrep(hamiltonian(c), [1, 2]), uneven(3) - 1),
    "Qubitization": case(lambda c: qml.Qubitization(hamiltonian(c), [1, 2]), uneven(3) - 1),
    "Reflection": case(lambda x: qml.Reflection(qml.RY(x, 0) @ qml.H(4), 2 * x), 0.4),
    "ControlledSequence": case(lambda x: qml.ControlledSequence(qml.RX(x, 5), W[:3]), 0.4),
    "AmplitudeAmplification": case(
        lambda x: qml.AmplitudeAmplification(
            qml.RY(x, 0) @ qml.H(1), qml.FlipSign(2, [0, 1]), 4, True, 2
        ),
        0.4,
    ),
    "QROM": case(lambda: qml.QROM(["01", "11", "10", "00"], W[:2], W[2:4], None)),
    "BBQRAM": case(lambda: qml.BBQRAM([[1], [0]], [0], [1], [2, 3, 4, 5])),
    "SelectOnlyQRAM": case(lambda: qml.SelectOnlyQRAM([[1], [0], [0], [1]], [0], [1], [2], 1)),
    "HybridQRAM": case(lambda: qml.HybridQRAM([[1], [0], [0], [1]], [0, 1], [2], range(3, 8), 1)),
    "GQSP": case(lambda a: qml.GQSP(qml.RX(0.3, 1), a, 0), uneven(3, 3)),
    "SelectPauliRot": case(lambda a: qml.SelectPauliRot(a, W[:2], 5, "Y"), uneven(4)),
    "QSVT": case(lambda a: qml.QSVT(qml.H(0), [qml.RZ(x, 0) for x in a]), uneven(3)),
    "FermionicSingleExcitation": case(lambda x: qml.FermionicSingleExcitation(x, W[:3]), 0.4),
    "FermionicDoubleExcitation": case(
        lambda x: qml.FermionicDoubleExcitation(x, W[:2], W[2:5]), 0.4
    ),
    "UCCSD": case(
        lambda w: qml.UCCSD(w, range(4), [[0, 1, 2]], [[[0, 1], [2, 3]]], np.array([1, 1, 0, 0])),
        uneven(2),
    ),
    "AllSinglesDoubles": case(
        lambda w: qml.AllSinglesDoubles(
            w, range(4), np.array([1, 1, 0, 0]), [[0, 2]], [[0, 1, 2, 3]]
        ),
        uneven(2),
    ),
    "kUpCCGSD": case(
        lambda w: qml.kUpCCGSD(w, range(4), init_state=np.array([1, 1, 0, 0])), uneven(1, 6)
    ),
    "PhaseAdder": case(lambda: qml.PhaseAdder(3, W[:3])),
    "Adder": case(lambda: qml.Adder(3, W[:3], 7, W[3:5])),
    "Multiplier": case(lambda: qml.Multiplier(3, W[:2], 4, W[2:4])),
    "OutMultiplier": case(lambda: qml.OutMultiplier(W[:2], W[2:4], W[4:])),
    "OutAdder": case(lambda: qml.OutAdder(W[:2], W[2:4], W[4:])),
    "ModExp": case(lambda: qml.ModExp(W[:2], W[2:4], 3, 4, W[4:])),
    "OutPoly": case(lambda: qml.OutPoly(lambda x, y: x * y + x, [W[:2], W[2:4]], W[4:])),
    "SemiAdder": case(lambda: qml.SemiAdder(W[:2], W[2:5], [5, 6])),
    "TemporaryAND": case(lambda: qml.TemporaryAND(W[:3], [1, 0])),
    "BasicEntanglerLayers": case(lambda w: qml.BasicEntanglerLayers(w, W[:3]), uneven(2, 3)),
    "GateFabric": case(lambda w: qml.GateFabric(w, W[:4], [1, 1, 0, 0], True), uneven(1, 1, 2)),
    "ParticleConservingU1": case(
        lambda w: qml.ParticleConservingU1(w, W[:3], [1, 0, 0]), uneven(1, 2, 2)
    ),
    "ParticleConservingU2": case(
        lambda w: qml.ParticleConservingU2(w, W[:3], [1, 0, 0]), uneven(1, 5)
    ),
    "RandomLayers": case(lambda w: qml.RandomLayers(w, W[:3]), uneven(2, 4)),
    "SimplifiedTwoDesign": case(
        lambda v, w: qml.SimplifiedTwoDesign(v, w, W[:3]), uneven(3), uneven(2, 2, 2)
    ),
    "StronglyEntanglingLayers": case(
        lambda w: qml.StronglyEntanglingLayers(w, W[:3]), uneven(2, 3, 3)
    ),
    "TwoLocalSwapNetwork": case(
        lambda w: qml.TwoLocalSwapNetwork(
            W[:3], lambda index, wires, param: qml.CRY(param, wires), w
        ),
        uneven(3),
    ),
    "MERA": case(lambda w: qml.MERA(W[:4], 2, block, 2, w), uneven(5, 2)),
    "MPS": case(lambda w: qml.MPS(W[:4], 2, block, 2, w), uneven(3, 2)),
    "TTN": case(lambda w: qml.TTN(W[:4], 2, block, 2, w), uneven(3, 2)),
}

NOT_FOR_DEFAULT_QUBIT = {
    # Base classes and helpers.
    *(
        "CompositeOp",
        "ScalarSymbolicOp",
        "SymbolicOp",
        "SubroutineOp",
        "TmpPauliRot",
        "Conditional",
    ),
    # Observables, and a mixed state.
    *("LinearCombination", "SparseHamiltonian", "Projector", "BasisStateProjector"),
    *("StateVectorProjector", "QubitDensityMatrix"),
    # Not on qubits.
    *("DisplacementEmbedding", "SqueezingEmbedding", "Interferometer", "CVNeuralNetLayers"),
    "QutritBasisStatePreparation",
    # It has neither a decomposition nor a matrix.
    "SumOfSlatersPrep",
}
LISTED = {
    cls.__name__: cls
    for module in (qml.ops.qubit, qml.ops.op_math, qml.templates)
    for cls in vars(module).values()
    if inspect.isclass(cls) and issubclass(cls, qml.operation.Operator)
}


def plain_case(cls):
    return case(lambda x: cls(*x, wires=W[: cls.num_wires]), uneven(cls.num_params))


for name, cls in LISTED.items():
    if name not in CASES and name not in NOT_FOR_DEFAULT_QUBIT:
        CASES[name] = plain_case(cls)
