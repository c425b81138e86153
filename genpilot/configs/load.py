"""Layer presets, YAML files and single values into `Settings`."""

import json
from collections.abc import Mapping, Sequence
from copy import deepcopy
from difflib import get_close_matches
from functools import reduce
from pathlib import Path
from typing import Any, get_args

import fsspec
import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from genpilot.configs.playbook import Playbook
from genpilot.configs.rewriter import seat_writers
from genpilot.configs.settings import (
    POLICIES_OF,
    SEATS,
    AgentSettings,
    Columns,
    GeneratorSettings,
    Prices,
    RewriterSettings,
    RoleName,
    RoleSettings,
    SearchSettings,
    Section,
    Settings,
    TokenPrices,
    locate,
)
from genpilot.configs.upgrades import REMOVED
from genpilot.ports import UsageError
from genpilot.redaction import without_secrets

Layer = dict[str, Any]

PRESETS = Path(__file__).parent / "presets"
DEFAULT_MODELS = {"generator": "z-image-turbo", "agent": "qwen3-vl-8b"}
SECTIONS: dict[str, type[Section]] = {
    "generator": GeneratorSettings,
    "search": SearchSettings,
    "columns": Columns,
    "prices": Prices,
    **dict.fromkeys(SEATS, AgentSettings),
    "rewriter": RewriterSettings,
}
KEYS = [
    *Settings.model_fields,
    *(f"{name}.{key}" for name, section in SECTIONS.items() for key in section.model_fields),
    *(f"roles.{name}.{key}" for name in get_args(RoleName) for key in RoleSettings.model_fields),
    *(f"prices.agent.{key}" for key in TokenPrices.model_fields),
]


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def load_settings(
    configs: Sequence[str | Path] = (),
    values: Mapping[str, Any] | None = None,
    base: Mapping[str, Any] | None = None,
) -> Settings:
    """Apply each preset or file in order, then `values` such as `{"search.rounds": 3}`.

    `base` is the layer under all of these, such as an earlier run's settings.
    """
    tree, own = dict(base or {}), set[str]()  # The search settings that no preset gave.
    for config in [configs] if isinstance(configs, str | Path) else configs:
        before, tree = tree, _apply(tree, str(config))
        if str(config) not in preset_names():
            own |= _search_changes(before, tree)
    for key, value in (values or {}).items():
        *parents, leaf = key.split(".")
        layer = reduce(lambda inner, name: {name: inner}, reversed(parents), {leaf: value})
        before, tree = tree, _merge(tree, _resolved(layer))
        own |= _search_changes(before, tree)
    for name in SECTIONS:
        if isinstance(section := tree.get(name), dict) and section.get("factory"):
            tree[name] = {"model": section["factory"]} | section
    if isinstance(section := tree.get("generator"), dict) and section.get("workflow"):
        tree = _merge(_apply({}, "comfyui"), tree)
    for name, preset in DEFAULT_MODELS.items():
        # One model's steps, size or dtype would be wrong for another.
        default, section = _apply({}, preset), tree.get(name) or {}
        if isinstance(section, dict) and section.get("model") in (None, default[name]["model"]):
            tree = _merge(default, tree)
    if all(isinstance(tree.get(name, {}), dict) for name in ("generator", "agent", "search")):
        seat_writers(tree)
    for seat in set(SEATS) - {"agent"}:
        if isinstance(tree.get(seat), dict) and isinstance(tree["agent"], dict):
            tree[seat] = _inherit(tree["agent"], tree[seat])
    try:
        settings = Settings.model_validate(tree)
    except ValidationError as error:
        raise UsageError("\n".join(map(_explain, error.errors()))) from None
    _refuse_idle(settings.search, own)
    return settings


def _search_changes(before: Layer, after: Layer) -> set[str]:
    old, new = (tree.get("search") for tree in (before, after))
    if not isinstance(new, dict):
        return set()
    return {name for name in new if not isinstance(old, dict) or old.get(name) != new[name]}


def _refuse_idle(options: SearchSettings, given: set[str]) -> None:
    """A model's preset may tune any policy, but a user who sets something expects an effect."""
    defaults = SearchSettings()
    for name in sorted(given & POLICIES_OF.keys()):
        changed = getattr(options, name) != getattr(defaults, name)
        if changed and options.policy not in POLICIES_OF[name]:
            raise UsageError(
                f"search.{name} has no effect under the policy {options.policy}. Remove it, or "
                f"set search.policy to {' or '.join(POLICIES_OF[name])}."
            )


def parse_values(assignments: Sequence[str]) -> dict[str, Any]:
    """Read `KEY=VALUE` pairs. A setting that takes text gets it as typed; others read YAML."""
    parsed = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise UsageError(f"--set {key} has no value. Write it as --set KEY=VALUE.")
        name, _, leaf = key.partition(".")
        field = SECTIONS[name].model_fields.get(leaf) if name in SECTIONS else None
        takes_text = field and field.annotation in (str, str | None) and text != "null"
        parsed[key] = text if takes_text else _read_yaml(text, f"The value of {key}")
    return parsed


def _apply(tree: Layer, config: str) -> Layer:
    is_preset = config in preset_names()
    path = PRESETS / f"{config}.yaml" if is_preset else Path(config)
    if not path.is_file():
        raise UsageError(
            f"'{config}' is neither a preset nor a file.{suggest(config, preset_names())} "
            f"The presets are: {', '.join(preset_names())}."
        )
    layer = _read_yaml(path.read_bytes(), config) or {}
    if not isinstance(layer, dict):
        raise UsageError(f"{config} must hold settings by name, such as 'search: {{rounds: 3}}'.")
    if is_preset:
        # A preset describes its model in full, so nothing of an earlier model may stay.
        replaced = [name for name in SECTIONS if "model" in layer.get(name, {})]
        tree = {name: section for name, section in tree.items() if name not in replaced}
    return dict(_merge(tree, _resolved(layer)))


def _resolved(layer: Layer) -> Layer:
    """The layer with its files' content, so that it reaches workers and ties a folder."""
    layer = deepcopy(layer)
    search = layer.get("search")
    if isinstance(search, dict) and isinstance(search.get("playbook"), str | Path):
        search["playbook"] = _read_playbook(locate(str(search["playbook"])))
    generator = layer.get("generator")
    if isinstance(generator, dict) and isinstance(path := generator.get("workflow"), str | Path):
        try:
            generator["workflow"] = json.loads(Path(path).read_bytes())
        except (OSError, ValueError) as error:
            raise UsageError(f"generator.workflow must name a JSON file: {error}.") from None
    roles = layer.get("roles")
    for name, role in roles.items() if isinstance(roles, dict) else ():
        if isinstance(role, dict) and (path := role.get("template")):
            try:
                role["template"] = Path(locate(str(path))).read_text("utf-8-sig")
            except (OSError, ValueError) as error:
                raise UsageError(
                    f"roles.{name}.template must name a UTF-8 file: {error}."
                ) from None
    return layer


def _read_playbook(url: str) -> Playbook:
    try:
        with fsspec.open(url, "rt", encoding="utf-8-sig") as file:
            return Playbook.model_validate_json(file.read())
    except ValidationError as error:
        first = error.errors()[0]
        cause = " ".join([".".join(map(str, first["loc"])), first["msg"]]).strip()
    except (OSError, ValueError, ImportError) as error:
        cause = str(error)
    raise UsageError(
        f"search.playbook is true, false, or a run's playbook.json, and {url} is none: {cause}."
    )


def _read_yaml(source: str | bytes, name: str) -> Any:
    try:
        return yaml.safe_load(source)
    except yaml.MarkedYAMLError as error:
        # Its own message quotes the line, which may hold a key.
        line = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(f"{name} is not valid YAML{line}: {error.problem}.") from None
    except yaml.YAMLError as error:
        raise UsageError(f"{name} is not valid YAML: {error}") from None


def _merge(under: Any, over: Any) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    # Two workflows' nodes must not mix.
    kept = {key: value for key, value in under.items() if key != "workflow"}
    return under | {key: _merge(kept.get(key), value) for key, value in over.items()}


def _inherit(agent: Layer, seat: Layer) -> Layer:
    """A seat is the agent with changes, less what belongs to another model or another host."""
    if seat.get("factory"):
        return seat
    dropped = set()
    if seat.get("model", agent.get("model")) != agent.get("model"):
        dropped |= {
            "revision",
            "processor",
            "options",
            "server_args",
            "reasoning_tokens",
            "together",
        }
    if seat.get("base_url", agent.get("base_url")) != agent.get("base_url"):
        dropped |= {"api_key_env", "api_key_secret", "omit", "hint"}
        agent = agent | {"options": without_secrets(agent.get("options", {}))}
    return {key: value for key, value in agent.items() if key not in dropped} | seat


def _explain(error: ErrorDetails) -> str:
    key = ".".join(map(str, error["loc"]))
    if error["loc"][-1:] == ("[key]",):
        names = get_args(RoleName)
        return f"Unknown role {error['loc'][-2]}. The roles are: {', '.join(names)}."
    if key.startswith("search.") and (advice := REMOVED.get(key.removeprefix("search."))):
        return f"{key} is no longer a setting. {advice}."
    if error["type"] == "extra_forbidden":
        same_leaf = [known for known in KEYS if known.endswith(f".{error['loc'][-1]}")]
        hint = f" Did you mean {same_leaf[0]}?" if same_leaf else ""
        return f"Unknown setting {key}.{suggest(key, KEYS, 0.85) or hint or suggest(key, KEYS)}"
    return f"Bad setting{f' {key}' if key else 's'}: {error['msg'].removeprefix('Value error, ')}."


def suggest(word: str, known: Sequence[str], cutoff: float = 0.6) -> str:
    """' Did you mean ...?' with the nearest known word, or nothing."""
    return "".join(f" Did you mean {near}?" for near in get_close_matches(word, known, 1, cutoff))
