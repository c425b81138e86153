"""`rewriter.json`: what a trained rewriter's folder says of how it is to be asked."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from genpilot.ports import UsageError
from genpilot.records import Record

MARK = "rewriter.json"
INSTRUCTION = (
    "Rewrite this prompt so that an image model follows it more closely. "
    "Reply with the prompt alone.\n\n{prompt}"
)
NAMING = INSTRUCTION.replace("an image model", "the image model {generator}")


class Trained(Record, frozen=True):
    instruction: str
    generators: tuple[str, ...]


def generator_name(generator: dict[str, Any]) -> str:
    """A LoRA makes another generator. Other settings seldom change what wording helps."""
    return " + ".join(filter(None, map(generator.get, ("model", "lora"))))


def read_trained(model: object) -> Trained | None:
    if not (isinstance(model, str) and (path := Path(model, MARK)).is_file()):
        return None
    try:
        return Trained.model_validate_json(path.read_bytes())
    except ValueError:
        raise UsageError(f"{path} is damaged. Train the rewriter again.") from None


def seat_writers(tree: dict[str, Any]) -> None:
    """Complete the refiner's and the rewriter's settings, so that a folder's name is enough."""
    searches = (tree.get("search") or {}).get("policy", "evidence") in ("evidence", "paper")
    if searches and not tree.get("rewriter") and read_trained(_model(tree.get("refiner"))):
        tree["rewriter"] = tree.pop("refiner")
    for seat in ("refiner", "rewriter"):
        own, agent = tree.get(seat), tree.get("agent") or {}
        model = _model(own)
        if not (isinstance(own, dict) and model and Path(model, "config.json").is_file()):
            continue
        if agent.get("base_url") or "engine" not in agent:
            here = {"base_url": None, "engine": "vllm" if find_spec("vllm") else "transformers"}
            tree[seat] = own = here | own
        if seat == "rewriter" and (trained := read_trained(model)):
            tree[seat] = {"instruction": _instruction(trained, tree["generator"], model)} | own


def _model(section: object) -> str | None:
    model = section.get("model") if isinstance(section, dict) else None
    return model if isinstance(model, str) else None


def _instruction(trained: Trained, generator: dict[str, Any], model: str) -> str:
    if "{generator}" in trained.instruction and generator_name(generator) not in trained.generators:
        raise UsageError(
            f"{model} was trained for {' and '.join(trained.generators)}, and must be told which. "
            "Choose one as the generator, with --config or generator.model."
        )
    return trained.instruction.replace("{generator}", generator_name(generator))
