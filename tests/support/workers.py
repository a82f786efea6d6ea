"""A compiled function that another process can import."""

import pennylane as qml

import ketjit
from support import qnode


@ketjit.qjit
@qnode(1)
def cosine(x):
    qml.RX(x, 0)
    return qml.expval(qml.Z(0))
