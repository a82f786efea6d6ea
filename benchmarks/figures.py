"""One number of the report, with the bound that ketjit aims for."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    title: str
    value: float  # NaN where it was not measured
    at_least: float = -math.inf
    at_most: float = math.inf
    is_loss: bool = False  # It compares ketjit with something else, which does better.

    @property
    def met(self) -> bool:
        return self.at_least <= self.value <= self.at_most


def ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else math.nan
