"""How well does the guard tell faithful rewrites from others? The last line printed is JSON.

    python -m benchmarks.guard FILE --exact-only
    python -m benchmarks.guard FILE --half held-out

Each line of FILE has `prompt`, `rewrite` and `faithful`, and `exact` if no agent should be needed
to refuse it. The agent writes each prompt's checklist, as in a search. Its replies are kept in
--work, so the same command goes on after an interruption.
"""

import argparse
import asyncio
import json
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from benchmarks.recording import Recording
from benchmarks.scripted import Script
from genpilot.configs.load import load_settings, parse_values
from genpilot.configs.settings import MAX_PROMPT_LENGTH, SEATS, Settings
from genpilot.models.loading import open_named
from genpilot.pipeline.single import MemoryJournal
from genpilot.ports import ChatModel, ChatReply, ChatRequest, Models, PromptError
from genpilot.records import SearchState, key_of
from genpilot.search.context import Search, together
from genpilot.search.parts import choose_parts

AGENT = Path(__file__).with_name("guard_agent.yaml")
HALVES = {"all": (0, 1), "tuning": (0,), "held-out": (1,)}
AT_ONCE = 32


@dataclass(frozen=True)
class Case:
    prompt: str
    rewrite: str
    faithful: bool
    exact: bool


@dataclass(frozen=True)
class Terse:
    """The agent, spared from wording its objections: they change no verdict, and take long."""

    agent: ChatModel

    async def complete(self, request: ChatRequest) -> ChatReply:
        return await (Script() if request.role == "object" else self.agent).complete(request)


def read_cases(path: Path, half: str) -> list[Case]:
    """The halves part by prompt, so that no prompt is in both."""
    rows = map(json.loads, filter(bytes.strip, path.read_bytes().splitlines()))
    return [
        Case(row["prompt"], row["rewrite"], row["faithful"], row.get("exact", False))
        for row in rows
        if int(key_of(row["prompt"]), 16) % 2 in HALVES[half]
    ]


async def refusals(cases: Sequence[Case], settings: Settings, work: Path) -> dict[Case, str | None]:
    found, slots = {}, asyncio.Semaphore(AT_ONCE)
    # Nothing is drawn. The generator is there for its limit, which no text reaches.
    generator = Script(word_limit=MAX_PROMPT_LENGTH)
    models = Models(generator, {})

    async def judge(prompt: str) -> None:
        state, parts = SearchState(prompt=prompt), choose_parts(settings)
        search = Search(state, settings, models, MemoryJournal(), parts)
        own = [case for case in cases if case.prompt == prompt]
        async with slots:
            try:
                if settings.search.guard:
                    await parts.checklist(search)
                said = await together(parts.guard.refusal(search, case.rewrite) for case in own)
            except PromptError as fault:  # A search would draw none of them.
                said = [f"fault: {fault}"] * len(own)
        for case, refusal in zip(own, said, strict=True):
            found[case] = refusal
            if case.faithful == bool(refusal) and (settings.search.guard or refusal or case.exact):
                print(
                    f"{case.prompt!r} -> {case.rewrite[:150]!r}: {refusal or 'passed'}", flush=True
                )

    async with AsyncExitStack() as stack:
        if settings.search.guard:
            opened = await stack.enter_async_context(open_named(settings, ["agent"]))
            real = Models(generator, dict.fromkeys(SEATS, Terse(opened["agent"])))
            models = Recording(real, settings, work / "replies.sqlite").models()
        await together(map(judge, dict.fromkeys(case.prompt for case in cases)))
    return found


def figures(cases: Sequence[Case], found: dict[Case, str | None]) -> dict[str, float | None]:
    def share(marks: list[bool]) -> float | None:
        return round(fmean(marks), 4) if marks else None

    return {
        "cases": len(cases),
        "faithful_passed": share([not found[case] for case in cases if case.faithful]),
        "unfaithful_refused": share([bool(found[case]) for case in cases if not case.faithful]),
        "exact_refused": share([bool(found[case]) for case in cases if case.exact]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the guard on labelled rewrites.")
    parser.add_argument("file", type=Path)
    parser.add_argument("--exact-only", action="store_true", help="load no agent")
    parser.add_argument("--half", choices=HALVES, default="all")
    parser.add_argument("--config", action="append", help=f"in place of {AGENT.name}")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--work", type=Path, default=Path("out/guard"))
    args = parser.parse_args()
    values = parse_values(args.set) | {"search.guard": not args.exact_only}
    settings, cases = (
        load_settings(args.config or [AGENT], values),
        read_cases(args.file, args.half),
    )
    print(json.dumps(figures(cases, asyncio.run(refusals(cases, settings, args.work)))))


if __name__ == "__main__":
    main()
