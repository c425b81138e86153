"""Sentence embeddings, for measuring how alike two texts are."""

from collections.abc import Sequence

import torch
from transformers import AutoModel, AutoTokenizer

from genpilot.ports import UsageError

BATCH = 32


class Embedder:
    """A sentence-transformers model that pools its tokens by their mean."""

    def __init__(self, model: str) -> None:
        try:
            self._tokenizer = AutoTokenizer.from_pretrained(model)
            self._model = AutoModel.from_pretrained(model)
        except (OSError, ValueError) as error:
            raise UsageError(f"The embedding model {model} cannot be loaded: {error}") from None

    def similarities(self, texts: Sequence[str], others: Sequence[str]) -> list[float]:
        """The cosine of each text with the other in the same place."""
        return torch.cosine_similarity(self._embed(texts), self._embed(others)).tolist()

    @torch.inference_mode()
    def _embed(self, texts: Sequence[str]) -> torch.Tensor:
        sums = []
        for start in range(0, len(texts), BATCH):
            inputs = self._tokenizer(
                list(texts[start : start + BATCH]),
                padding=True,
                truncation=True,
                return_tensors="pt",
            )
            sums.append((self._model(**inputs)[0] * inputs.attention_mask[..., None]).sum(1))
        return torch.cat(sums)
