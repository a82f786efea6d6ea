"""Jacobian descent: one update that respects several losses at once."""

from ketjit.multiobjective._aggregator import FromGramian, FromMatrix
from ketjit.multiobjective._aligned_mtl import AlignedMTL
from ketjit.multiobjective._dualproj import DualProj
from ketjit.multiobjective._fixed import Constant, Mean, Sum
from ketjit.multiobjective._imtlg import IMTLG
from ketjit.multiobjective._jac_to_grad import jac_to_grad
from ketjit.multiobjective._mgda import MGDA
from ketjit.multiobjective._pcgrad import PCGrad
from ketjit.multiobjective._transforms import aggregated_grad, gramian, value_and_aggregated_grad
from ketjit.multiobjective._trimmed_mean import TrimmedMean
from ketjit.multiobjective._upgrad import UPGrad

__all__ = [
    "IMTLG",
    "MGDA",
    "AlignedMTL",
    "Constant",
    "DualProj",
    "FromGramian",
    "FromMatrix",
    "Mean",
    "PCGrad",
    "Sum",
    "TrimmedMean",
    "UPGrad",
    "aggregated_grad",
    "gramian",
    "jac_to_grad",
    "value_and_aggregated_grad",
]
