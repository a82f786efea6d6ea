"""Groups of wires in each of which some transitions keep the number of ones."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

# The wires that a transition lowers, and those that it raises, which are as many.
Transition = tuple[tuple[int, ...], tuple[int, ...]]


def groups_of(transitions: Collection[Transition], wires: int) -> list[int]:
    """For each wire, the first wire of its group.

    The charges are the null space of the transitions, and wires on which all charges agree form a
    group. Where a transition still moves a one between two groups, those are joined.
    """
    changes = np.zeros((len(transitions), wires))
    for change, (lowered, raised) in zip(changes, transitions):
        change[list(lowered)], change[list(raised)] = -1, 1
    gram = changes.T @ changes
    while True:
        values, vectors = np.linalg.eigh(gram)
        charges = vectors[:, values < 1e-9 * max(values[-1], 1)]
        alike = abs(charges[:, None] - charges).max(-1) < 1e-6
        groups = alike.argmax(1)
        surplus = changes @ np.eye(wires)[groups]
        (unbalanced,) = np.nonzero(surplus.any(1))
        if not len(unbalanced):
            return list(map(int, groups))
        row = surplus[unbalanced[0]]
        source, targets = row.argmin(), np.flatnonzero(row > 0)
        # Any target will do. Spins mostly alternate, or else come in two halves.
        target = targets[np.argmin((targets - source) % 2)]
        link = np.eye(wires)[source] - np.eye(wires)[target]
        gram += np.outer(link, link)
