"""Texts as vectors, which the search clusters and the report plots."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray


def features(texts: Sequence[str]) -> NDArray[np.float64]:
    """Hashing needs no fitting, so every round has the same space. Character n-grams see digits,
    and scripts without spaces."""
    return np.array(list(map(_vector, texts)))


@lru_cache(1_024)  # Each round of a search clusters the texts of the rounds before it again.
def _vector(text: str) -> NDArray[np.float64]:
    from sklearn.feature_extraction.text import HashingVectorizer  # It takes a second to import.

    vectorizer = HashingVectorizer(analyzer="char", ngram_range=(2, 4), n_features=2**11)
    return np.asarray(vectorizer.transform([text]).toarray()[0])
