import numpy as np
import pennylane as qml
import pytest
import scipy.linalg

from ketjit_mlir.gates import GATES
from support import assert_same


@pytest.mark.parametrize("gate", [g for g in GATES.values() if g.wires], ids=lambda g: g.name)
def test_row_agrees_with_pennylane(gate):
    expected = getattr(qml, gate.name)(*[0.7] * gate.has_angle, range(gate.wires)).matrix()
    assert_same(scipy.linalg.expm(0.7j * gate.matrix) if gate.has_angle else gate.matrix, expected)
    assert gate.is_diagonal == np.allclose(expected, np.diag(np.diag(expected)))
    assert gate.is_own_inverse == np.allclose(expected @ expected, np.eye(len(expected)))


def test_shift_rules_have_as_many_terms_as_their_generators_need():
    terms = {name: len(GATES[name].shift_rule()) for name in ("RX", "CRY", "DoubleExcitation")}
    assert terms == {"RX": 2, "CRY": 4, "DoubleExcitation": 4}
    assert len(GATES["RX"].shift_rule(controlled=True)) == 4
