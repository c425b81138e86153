"""A ComfyUI workflow in its API format: where the prompt and the seed go, and the image comes."""

import json
from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

from genpilot.ports import Unsupported, UsageError
from genpilot.records import PLAIN, Frame

NODE = {"class_type", "inputs"}
MARK = "%prompt%"
SIDES = {"width", "height"}
SEEDS = ("seed", "noise_seed")
# The stock encoders' inputs. Those for SDXL, SD3 and FLUX have several.
TEXTS = {"text", "prompt", "text_g", "text_l", "clip_l", "clip_g", "t5xxl", "user_prompt"}


class Workflow:
    """Raises `UsageError` for one in which any of the three is missing or unclear."""

    def __init__(self, nodes: Mapping[str, Any]) -> None:
        self._nodes = deepcopy(dict(nodes))
        if not all(isinstance(row, dict) and row.keys() >= NODE for row in nodes.values()):
            raise _unusable("is not in the API format. In ComfyUI, choose File, Export (API)")
        self._seeds = [(node, name) for node, name, _ in self._inputs() if name in SEEDS]
        if not self._seeds:
            raise _unusable("has no input called seed or noise_seed")
        self._prompts = {
            (node, name): value
            for node, name, value in self._inputs()
            if isinstance(value, str) and MARK in value
        } or dict.fromkeys(self._positive(), MARK)
        # A negative that is the prompt's own conditioning, zeroed, has no text.
        self._negatives = {
            place
            for _, name, link in self._inputs()
            if name == "negative"
            for place in self._texts_behind(link, set(), name)
        }.difference(self._prompts)
        self._canvases = [
            node
            for node, row in self._nodes.items()
            if row["class_type"].startswith("Empty") and row["inputs"].keys() >= SIDES
        ]
        self.output = self._only_output()
        # Thousands of trial images do not belong in the user's output folder.
        images = self._nodes[self.output]["inputs"].get("images")
        self._nodes[self.output] = {"class_type": "PreviewImage", "inputs": {"images": images}}

    def filled(self, text: str, seed: int, frame: Frame = PLAIN) -> dict[str, Any]:
        nodes = self._framed(frame)
        for (node, name), value in self._prompts.items():
            nodes[node]["inputs"][name] = value.replace(MARK, text)
        for node, name in self._seeds:
            nodes[node]["inputs"][name] = seed
        return nodes

    def _framed(self, frame: Frame) -> dict[str, Any]:
        nodes = deepcopy(self._nodes)
        if frame.negative_prompt:
            if not self._negatives:
                raise Unsupported("The workflow has no negative prompt.", "negative_prompt")
            for node, name in self._negatives:
                nodes[node]["inputs"][name] = frame.negative_prompt
        if frame.sized:
            if not self._canvases:
                raise Unsupported("The workflow has no empty latent image to size.", frame.sized)
            for inputs in (nodes[node]["inputs"] for node in self._canvases):
                sides = (inputs[side] for side in ("width", "height"))
                own = frame.arguments(*(n if isinstance(n, int) else None for n in sides))
                inputs |= {side: own[side] for side in SIDES}
        return nodes

    def _inputs(self) -> Iterator[tuple[str, str, Any]]:
        for node, row in self._nodes.items():
            yield from ((node, name, value) for name, value in row["inputs"].items())

    def _positive(self) -> list[tuple[str, str]]:
        """The text that reaches the samplers as their positive conditioning."""
        found = [
            place
            for node, name, link in self._inputs()
            if name == "positive"
            or (name, self._nodes[node]["class_type"]) == ("conditioning", "BasicGuider")
            for place in self._texts_behind(link, set(), "positive")
        ]
        by_node = {node: json.dumps(self._nodes[node]["inputs"][name]) for node, name in found}
        if len(set(by_node.values())) != 1:
            raise _unusable(f"has no single positive prompt. Write {MARK} where the prompt goes")
        return found

    def _texts_behind(self, link: Any, seen: set[str], side: str) -> Iterator[tuple[str, str]]:
        if isinstance(link, list) and (node := link[0]) in self._nodes.keys() - seen:
            for name, value in self._nodes[node]["inputs"].items():
                if name in TEXTS:
                    yield node, name
                elif name == side or name.startswith("conditioning"):
                    yield from self._texts_behind(value, seen | {node}, side)

    def _only_output(self) -> str:
        for kind in ("SaveImage", "PreviewImage"):
            found = [
                node for node, row in self._nodes.items() if row["class_type"].startswith(kind)
            ]
            if len(found) > 1:
                raise _unusable(f"has {len(found)} {kind} nodes. Keep the one that is to be judged")
            if found:
                return found[0]
        raise _unusable("has no SaveImage node")


def _unusable(cause: str) -> UsageError:
    return UsageError(f"generator.workflow {cause}.")
