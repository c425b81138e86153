"""`genpilot try`: one prompt, with the reasoning shown as it goes."""

from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer

from genpilot.cli.arguments import Configs, Values
from genpilot.cli.terminal import brief, console, errors, plain
from genpilot.configs.load import load_settings, parse_values
from genpilot.records import ORIGINAL, Result, SearchState, key_of

VERDICTS = {
    "improved": "Improved",
    "rewritten": "Rewritten",
    "already_good": "Already good, so keep your prompt",
    "no_gain": "No rewrite proved better, so keep your prompt",
}


def try_(
    prompt: Annotated[str, typer.Argument(help="The prompt to optimize.", show_default=False)],
    configs: Configs = None,
    values: Values = None,
    output: Annotated[Path, typer.Option(file_okay=False, help="For the images.")] = Path(
        "out/try"
    ),
) -> None:
    """Optimize one prompt, and show the reasoning."""
    settings = load_settings(configs or (), parse_values(values or ()))
    with errors.status("Working (a first run downloads the models)"):
        from genpilot.pipeline.single import try_prompt

        trial = try_prompt(prompt, settings, on_step=narrate)
    output.mkdir(parents=True, exist_ok=True)
    for kind, image in trial.images.items():
        image.save(path := output / f"{key_of(prompt)[:8]}-{kind}.png")
        console.print(plain(f"{kind}: {path}", "dim"))


def narrate(state: SearchState) -> None:
    if state.result:
        _verdict(state, state.result)
    elif state.rounds:
        _round(state)
    else:
        _checklist(state)


def _say(text: str, style: str = "") -> None:
    console.print(plain(text, style))


def _checklist(state: SearchState) -> None:
    images = state.judged(ORIGINAL)
    _say(f"The original scores {state.score(ORIGINAL):.2f}", "bold")
    if state.overflow:
        _say(f"  The generator ignores the last {state.overflow} tokens of this prompt.", "yellow")
    if state.keep:
        _say(f"  keep: {brief(', '.join(state.keep))}", "dim")
    for index, question in enumerate(state.questions):
        p_yes = fmean(image.answers[index] for image in images)
        _say(f"  {p_yes:.2f}  {question.kind:9}  {question.text}")


def _round(state: SearchState) -> None:
    summaries = {entry.candidate: entry.summary for entry in state.memory}
    candidates = [candidate for candidate in state.candidates if candidate.round == state.rounds]
    if candidates:
        _say(f"\nRound {state.rounds}", "bold")
    for candidate in candidates:
        if images := len(state.judged(candidate.id)):
            line = f"  {state.score(candidate.id):.2f} x{images}  {brief(candidate.text)}"
            line += f"  [{candidate.tactic}]"
            _say(line, "green" if candidate == state.best else "")
        if candidate.id in summaries:
            _say(f"           {summaries[candidate.id]}", "dim")
    rejected = [candidate for candidate in candidates if candidate.rejection]
    for candidate in rejected[:3]:
        _say(f"  refused  {brief(candidate.text, 80)} ({candidate.rejection})", "dim")
    if len(rejected) > 3:
        _say(f"  refused  {len(rejected) - 3} more", "dim")


def _verdict(state: SearchState, result: Result) -> None:
    if state.errors:
        _say("\nThe original's errors", "bold")
    if state.caption:
        _say(f"  caption: {brief(state.caption)}", "dim")
    for error in state.errors:
        _say(f"  {error.pattern}: {error.explanation}", "red")
    _say(f"\n{result.reason}")
    scores = f"{result.score_before:.2f} to {result.score_after:.2f}"
    _say(f"\n{VERDICTS[result.status]} ({scores}, {state.cost.images} images):", "bold")
    _say(state.candidates[result.candidate].text)
