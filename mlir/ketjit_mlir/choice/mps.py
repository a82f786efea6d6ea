"""The matrix product state. It may truncate, so it runs only on request."""

from __future__ import annotations

import itertools
import math
import struct

from ketjit_mlir.choice.offers import Candidate, Offer
from ketjit_mlir.dialects.readouts import DiscardedWeight
from ketjit_mlir.dialects.scope import Device


class MatrixProducts:
    def assess(self, candidate: Candidate) -> Offer:
        """The options are the limit on a bond, the cutoff's bits, and whether not to warn."""
        device = candidate.device
        (cutoff,) = struct.unpack("<q", struct.pack("<d", device.cutoff))
        is_told = any(isinstance(op, DiscardedWeight) for op in candidate.ops)
        cost = 3 * math.log2(2 * max(_bonds(device)))
        options = device.max_bond_dim, cutoff, int(is_told)
        return Offer(cost, "A matrix product state was asked for.", options)

    def state_bytes(self, device: Device) -> int:
        """With every bond as large as it may get. It is always in double precision."""
        return sum(2 * 16 * left * right for left, right in itertools.pairwise(_bonds(device)))


def _bonds(device: Device) -> list[int]:
    limit = device.max_bond_dim or 2**31
    sides = (min(k, device.wires - k, 31) for k in range(device.wires + 1))
    return [min(2**side, limit) for side in sides]
