"""Tests of samples against a distribution. A right sampler fails one in a million seeds."""

import numpy as np
import scipy.stats

_LEVEL = 1e-6


def histogram(bits):
    bits = np.asarray(bits, int).reshape(len(bits), -1)
    return np.bincount(bits @ (1 << np.arange(bits.shape[1]))[::-1], minlength=2 ** bits.shape[1])


def follows(counts, probabilities):
    """Pearson's test, with the rare outcomes as one. An impossible outcome fails it."""
    counts, expected = np.ravel(counts), np.ravel(probabilities) * np.sum(counts)
    if counts[expected < 1e-9].any():
        return False
    is_rare = expected < 10
    rare = scipy.stats.poisson(expected[is_rare].sum() + 1e-9)
    seen = counts[is_rare].sum()
    distance = ((counts - expected)[~is_rare] ** 2 / expected[~is_rare]).sum()
    tails = rare.cdf(seen), rare.sf(seen - 1), scipy.stats.chi2.sf(distance, sum(~is_rare))
    return min(tails) > _LEVEL


def means_agree(first, second):
    """Whether each column of two tables of bits has the same mean."""
    a, b = np.mean(first, axis=0), np.mean(second, axis=0)
    mean = (a * len(first) + b * len(second)) / (len(first) + len(second))
    deviation = np.sqrt(mean * (1 - mean) * (1 / len(first) + 1 / len(second)))
    return bool(np.all(abs(a - b) <= scipy.stats.norm.isf(_LEVEL / a.size) * deviation))
