from itertools import permutations

import numpy as np
import pytest
import sklearn.cluster

from genpilot.records import Cluster
from genpilot.search.decision.cluster import best_cluster, cluster, posteriors
from genpilot.search.judge import rating_score
from genpilot.search.seeds import image_seed

FAMILIES = ["a red kite in the sky", "两只猫在桌子上", "123 4567 89"]
TEXTS = [f"{family}{ending}" for ending in ("", "!", "?", ";") for family in FAMILIES]


def test_equation_7_averages_the_three_aspects():
    assert rating_score([5, 3, 4]) == pytest.approx((4 - 1) / 4)
    assert (rating_score([1, 1, 1]), rating_score([5, 5, 5])) == (0, 1)


def test_equation_8_on_a_worked_example():
    # The joint values are 0.10, 0.24 and 0.06, which sum to 0.4.
    assert posteriors([0.5, 0.3, 0.2], [0.2, 0.8, 0.3]) == pytest.approx([0.25, 0.6, 0.15])
    assert posteriors([0.7, 0.3], [0, 0]) == [0.7, 0.3]


def test_equation_9_takes_the_highest_posterior_not_the_highest_likelihood():
    clusters = [
        Cluster(round=1, members=(1,), prior=0.2, likelihood=0.9, posterior=0.31),
        Cluster(round=1, members=(2,), prior=0.8, likelihood=0.5, posterior=0.69),
    ]
    assert best_cluster(clusters).members == (2,)


def two_rounds():
    first = cluster(TEXTS, dict(enumerate([0.1, 0.7, 0.2] * 2)), 3, [], 1)
    return first, cluster(TEXTS, dict.fromkeys(range(6, 12), 0.5), 3, first, 2)


def test_a_posterior_becomes_the_prior_of_the_matching_cluster():
    first, second = two_rounds()
    assert [c.members for c in first] == [(0, 3), (1, 4), (2, 5)]
    assert [c.prior for c in first] == pytest.approx([1 / 3] * 3)
    assert [c.posterior for c in first] == pytest.approx([0.1, 0.7, 0.2])
    assert [c.prior for c in second] == pytest.approx([0.9 * p + 0.1 / 3 for p in (0.1, 0.7, 0.2)])
    assert best_cluster(second).members == (7, 10)


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_permuting_cluster_labels_changes_no_choice(order, monkeypatch):
    expected = two_rounds()
    orders = iter([order, order[::-1]])

    class Relabelled(sklearn.cluster.KMeans):
        def fit_predict(self, points):
            return np.array(next(orders))[super().fit_predict(points)]

    monkeypatch.setattr(sklearn.cluster, "KMeans", Relabelled)
    assert two_rounds() == expected


def test_a_cluster_that_scored_zero_can_still_win_later():
    first = cluster(TEXTS, dict(enumerate([0, 1, 0] * 2)), 3, [], 1)
    second = cluster(TEXTS, dict(enumerate([1, 0.01, 0] * 2, start=6)), 3, first, 2)
    assert best_cluster(second).members == (6, 9)


def test_fewer_distinct_candidates_than_clusters():
    assert [c.members for c in cluster(["ab", "AB"], {0: 0.5, 1: 0.2}, 5, [], 1)] == [(0, 1)]


def test_each_purpose_has_seeds_of_its_own():
    purposes = ("search", "confirmation", "evaluation", "audit")
    seeds = [image_seed(0, "key", purpose, index) for purpose in purposes for index in range(99)]
    assert len(set(seeds)) == len(seeds)
    assert max(seeds) < 2**31
    assert image_seed(1, "key", "search", 0) not in seeds
