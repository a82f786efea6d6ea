"""A small program to save, with its value and gradient."""

import numpy as np
import pennylane as qml

import ketjit
from support import qnode

X = np.array([0.3, 0.5])
VALUE, GRADIENT = np.cos(X).prod(), -np.sin(X) * np.cos(X[::-1])


@qnode(2)
def cosines(x):
    qml.RX(x[0], 0)
    qml.RY(x[1], 1)
    return qml.expval(qml.Z(0) @ qml.Z(1))


def saved(path, compiled, *args, **kwargs):
    compiled.save(path, *args, **kwargs)
    return ketjit.load(path)
