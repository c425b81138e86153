"""A mean over prompts with its interval, from no model at all."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

# A few values that happen to agree must not pass for certainty. So each variance is taken as if
# one more value had been seen, this far from the mean.
IMAGINED = 0.5


@dataclass(frozen=True)
class Mean:
    value: float
    error: float
    freedom: int

    def interval(self, outside: float = 0.05) -> tuple[float, float]:
        """Student's, which misses the true mean with the chance `outside`."""
        margin = float(stdtrit(self.freedom, 1 - outside / 2)) * self.error
        return self.value - margin, self.value + margin


def mean_of(values: Sequence[float]) -> Mean:
    """Of a random sample of prompts, with one value for each."""
    count, mean = len(values), float(np.mean(values))
    variance = (np.square(np.subtract(values, mean)).sum() + IMAGINED**2) / count
    return Mean(mean, float(np.sqrt(variance / count)), count)


def catalog_mean(seeds: Sequence[Sequence[float]], weights: Sequence[float]) -> Mean:
    """Over a catalog, of which each sampled prompt has a value on each of its seeds.

    A prompt stands for as many as its weight. Where all were sampled, only the seeds' luck is left
    in doubt; that can be told from the rest only if a prompt has two seeds or more.
    """
    means = np.array([np.mean(own) for own in seeds])
    shares = np.array(weights) / np.sum(weights)
    mean, counts = float(shares @ means), np.array(list(map(len, seeds)))
    luck = np.array([np.var(own, ddof=1) / len(own) if len(own) > 1 else 0 for own in seeds])
    known = np.where(counts > 1, 1 / np.array(weights), 0)
    spread = (means - mean) ** 2 * len(means) / max(len(means) - 1, 1)
    variances = known * luck + (1 - known) * spread
    variance = shares**2 @ variances + (IMAGINED / counts.sum()) ** 2
    freedom = max(1, len(means) - 1 + int(known @ (counts - 1)))
    return Mean(mean, float(np.sqrt(variance)), freedom)
