"""Try the models on things whose answers are known, before any prompt depends on them."""

import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product

from PIL import Image, ImageDraw

from genpilot.agents import roles
from genpilot.agents.caller import Agents
from genpilot.agents.meter import Meter
from genpilot.configs.settings import JUDGES, Settings
from genpilot.picture import Picture
from genpilot.ports import HARMLESS, JobError, Malformed, Models, NoImage, PromptError
from genpilot.records import Seat
from genpilot.search.context import together
from genpilot.search.proposal.rewriters import applied, rewrite_values

COLOURS = {"red": (220, 30, 30), "green": (30, 170, 50), "blue": (30, 70, 220)}
MARGIN = 0.2  # By which the right image's P(yes) must lead the others'.
TOGETHER = "all questions about an image in one request"
SEEDS = 6  # Of which two must give an image: a safety checker sometimes withholds any.


@dataclass
class Health:
    """What one model showed. `seconds` are those of its latest image or question."""

    seconds: float = 0
    supports: dict[str, bool | str] = field(default_factory=dict)


async def check_models(models: Models, settings: Settings) -> dict[str, Health]:
    """By the names of `settings.models()`. Raises `JobError` for one that fails."""
    found = {name: Health() for name in settings.models()}
    agents = Agents(models.agents, settings, Meter({}))

    async def check(name: str) -> None:
        try:
            if name == "generator":
                await _check_generator(models, settings, found[name])
            for seat in (seat for seat in settings.seats if name == settings.seated(seat)):
                await _check_seat(agents, settings, seat, found[name])
                if found[name].supports.get(TOGETHER) and seat in JUDGES:
                    models.surveying.add(seat)
                found[name].supports |= getattr(models.agents[seat], "supports", dict)()
        except PromptError as fault:
            model = settings.models()[name]
            said = f"{fault} {model.hint}".strip()
            raise JobError(f"The {name}, {model.model}, fails its check. {said}") from None

    await together(map(check, found))
    return found


async def _check_generator(models: Models, settings: Settings, health: Health) -> None:
    drawn: dict[int, Picture] = {}
    for seed in range(1, SEEDS + 1):
        started = time.monotonic()
        try:
            drawn[seed] = await models.generator.draw(HARMLESS, seed)
        except NoImage:
            if seed == SEEDS:
                raise
        health.seconds = time.monotonic() - started
        if len(drawn) == 2:
            break
    health.supports["seeds"] = models.generator.seeded
    if not settings.generator.loaded_here and models.generator.seeded:
        seed, picture = drawn.popitem()
        again = await models.generator.draw(HARMLESS, seed)
        health.supports["the same image from the same seed"] = again == picture


async def _check_seat(agents: Agents, settings: Settings, seat: Seat, health: Health) -> None:
    started, own = time.monotonic(), getattr(settings, seat)
    match seat:
        case "agent":
            await agents.ask(roles.QUESTION, text=HARMLESS, before="")
        case "refiner" if not settings.search.instruction:
            role = replace(roles.REWRITE, temperature=roles.REFINE.temperature)
            await agents.sample(role, 2, settings.seed, None, **rewrite_values(settings, HARMLESS))
        case "rewriter" if settings.rewriter:
            with suppress(Malformed):  # It need only answer: each of its texts is checked.
                await applied(agents, settings, HARMLESS)
        case "captioner" if own:
            await agents.ask(roles.CAPTION, _circle("red"))
        case _ if seat in JUDGES and (own or seat == "judge"):
            # The user's own judge may know nothing of circles. It leaves questions to the agent.
            if not (own and own.factory) or settings.agent.vision:
                await _check_sight(agents, seat, health)
                chosen = settings.seat(seat).together
                # A template of the user's own is for one question.
                if chosen is None and "answer" not in settings.roles:
                    chosen = await _surveys(agents, seat, health)
                health.supports[TOGETHER] = bool(chosen)
    health.seconds = health.seconds or time.monotonic() - started


async def _check_sight(agents: Agents, seat: Seat, health: Health) -> None:
    role, p_yes = replace(roles.ANSWER, seat=seat), {}
    for asked, shown in product(COLOURS, COLOURS):
        started = time.monotonic()
        verdict = await agents.yes_or_no(role, _circle(shown), question=f"Is the circle {asked}?")
        health.seconds, p_yes[asked, shown] = time.monotonic() - started, verdict.p_yes
        health.supports["log-probabilities"] = verdict.source == "logprobs"
    for (asked, shown), wrong in p_yes.items():
        if asked != shown and p_yes[asked, asked] - wrong < MARGIN:
            raise JobError(
                f"The {seat} cannot tell images apart. To “Is the circle {asked}?” its P(yes) is "
                f"{p_yes[asked, asked]:.2f} if it is {asked}, and {wrong:.2f} if it is {shown}. "
                "Check that it is a vision model, that its server passes images on, and that "
                f"{seat}.vision is true."
            )
    health.supports["images"] = True


async def _surveys(agents: Agents, seat: Seat, health: Health) -> bool:
    """Whether it answers a list rightly, with probabilities if it has them for one question."""
    names = [*COLOURS, *list(COLOURS)[::-1]]
    try:
        for shown in COLOURS:
            asked = [f"Is the circle {name}?" for name in names]
            for name, verdict in zip(
                names, await agents.survey(seat, _circle(shown), asked), strict=True
            ):
                weaker = health.supports["log-probabilities"] and verdict.source != "logprobs"
                if weaker or abs(verdict.p_yes - (name == shown)) > MARGIN:
                    return False
    except (PromptError, JobError):  # It has just served single questions, so those will do.
        return False
    return True


@cache
def _circle(colour: str) -> Picture:
    image = Image.new("RGB", (256, 256), "white")
    ImageDraw.Draw(image).circle((128, 128), 96, COLOURS[colour])
    return Picture.of(image)
