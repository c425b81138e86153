"""K-means over the candidates, with the Bayesian update of equations 8 and 9."""

import asyncio
from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from genpilot.ngrams import features
from genpilot.records import Cluster
from genpilot.search.context import Search

# The share of each prior that is spread evenly, so that no cluster is ever ruled out for good.
EXPLORATION = 0.1


def posteriors(priors: Sequence[float], likelihoods: Sequence[float]) -> list[float]:
    """Equation 8. Likelihoods that are all zero tell nothing, and leave the priors."""
    joint = [prior * likelihood for prior, likelihood in zip(priors, likelihoods, strict=True)]
    return [value / sum(joint) for value in joint] if any(joint) else list(priors)


def best_cluster(clusters: Sequence[Cluster]) -> Cluster:
    """Equation 9. A tie goes to the oldest candidate, never to a label."""
    return max(clusters, key=lambda cluster: (cluster.posterior, -min(cluster.members)))


async def cluster_round(search: Search, scored: Sequence[int]) -> list[Cluster]:
    """Group a round's candidates, and add the clusters to the state."""
    state = search.state
    clusters = await asyncio.to_thread(
        cluster,
        [candidate.text for candidate in state.candidates],
        {candidate: state.score(candidate) for candidate in scored},
        search.options.clusters,
        [old for old in state.clusters if old.round == state.clusters[-1].round],
        len(state.leaders),
    )
    state.clusters += clusters
    return clusters


def cluster(
    texts: Sequence[str],
    scores: Mapping[int, float],
    count: int,
    previous: Sequence[Cluster],
    round_: int,
) -> list[Cluster]:
    """Group the candidates in `scores`, whose keys index `texts`, and update their odds."""
    members = np.array(sorted(scores))
    points = features([texts[member] for member in members])
    distinct: dict[bytes, int] = {}
    labels = np.array([distinct.setdefault(point.tobytes(), len(distinct)) for point in points])
    if len(distinct) > count:
        from sklearn.cluster import KMeans

        labels = KMeans(count, n_init=3, random_state=0).fit_predict(points)
    groups = sorted(tuple(members[labels == label].tolist()) for label in set(labels))
    priors = carried_priors(texts, groups, previous)
    likelihoods = [fmean(scores[member] for member in group) for group in groups]
    return [
        Cluster(round=round_, members=group, prior=prior, likelihood=likelihood, posterior=after)
        for group, prior, likelihood, after in zip(
            groups, priors, likelihoods, posteriors(priors, likelihoods), strict=True
        )
    ]


def carried_priors(
    texts: Sequence[str], groups: Sequence[Sequence[int]], previous: Sequence[Cluster]
) -> list[float]:
    """Each group inherits the posterior of the earlier cluster that its centroid is matched to."""

    def centroids(groups: Sequence[Sequence[int]]) -> list[NDArray[np.float64]]:
        return [features([texts[member] for member in group]).mean(0) for group in groups]

    even = 1 / len(groups)
    priors = np.full(len(groups), even)
    if previous:
        previous = sorted(previous, key=lambda cluster: cluster.members)
        distances = cdist(centroids(groups), centroids([old.members for old in previous]))
        for new, old in zip(*linear_sum_assignment(distances), strict=True):
            priors[new] = (1 - EXPLORATION) * previous[old].posterior + EXPLORATION * even
    return list(map(float, priors / priors.sum()))
