"""The ways of rewriting that the settings allow: instructions first, and tactics to repair."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from genpilot.agents.rendering import variables_of
from genpilot.agents.roles import INSTRUCTIONS, TACTICS
from genpilot.configs.settings import Instruction, SearchSettings, Settings, Tactic
from genpilot.ports import UsageError
from genpilot.records import REWRITER

OWN_TEMPLATE = "own template"

Arm = TypeVar("Arm", Instruction, Tactic)


def instructions_of(settings: Settings) -> dict[str, Instruction]:
    """A trained rewriter takes the place of them all, as does a template that never sends one."""
    if settings.rewriter:
        return {REWRITER: Instruction(text=settings.rewriter.instruction)}
    options = settings.search
    allowed = _allowed(
        "instructions", options.instructions, INSTRUCTIONS, options.only_instructions, options
    )
    role = settings.roles.get("rewrite")
    if role and role.template and "instruction" not in variables_of(role.template):
        return {OWN_TEMPLATE: Instruction(text=role.template)}
    return allowed


def tactics_of(options: SearchSettings) -> dict[str, Tactic]:
    return _allowed("tactics", options.tactics, TACTICS, options.only_tactics, options)


def _allowed(
    setting: str,
    own: Mapping[str, Arm],
    ours: Mapping[str, Arm],
    only: Sequence[str] | None,
    options: SearchSettings,
) -> dict[str, Arm]:
    """The user's own come first."""
    known = dict(own) | {name: arm for name, arm in ours.items() if name not in own}
    if unknown := [name for name in only or () if name not in known]:
        raise UsageError(
            f"search.only_{setting} names '{unknown[0]}'. The {setting} are: {', '.join(known)}."
        )
    chosen = {
        name: known[name]
        for name in only or known
        if options.add_detail or not known[name].adds_detail
    }
    if not chosen:
        raise UsageError(
            f"Each of search.only_{setting} adds detail, and search.add_detail is false."
        )
    return chosen
