"""Rewriting as a job on the pipeline."""

import logging
from collections.abc import Iterator
from dataclasses import replace

from genpilot.agents import roles
from genpilot.agents.caller import Agents
from genpilot.agents.meter import Meter
from genpilot.agents.rendering import check_templates
from genpilot.configs.playbook import Playbook
from genpilot.configs.settings import Settings
from genpilot.io.earlier import Inheritance
from genpilot.io.launches import Bounds
from genpilot.io.manifest import Manifest
from genpilot.io.shards import Shard
from genpilot.io.tables import COMMIT, FAILURES, TABLES, ReadImage, Row, usage_rows
from genpilot.ports import Journal, Models
from genpilot.records import Item, RowSettings, Work
from genpilot.rewriting.advice import advice_of, is_shown_to_help
from genpilot.search.optimize import check_length
from genpilot.search.proposal.exact import fixed_text
from genpilot.search.proposal.guard import DECLINED, exact_refusal
from genpilot.search.proposal.rewriters import applied, as_instructed, rewrite_values
from genpilot.transforms.job import Job, Step

# A text takes a model so little time that more are needed to fill its batches.
PACE = {"concurrency": 128, "shard_size": 128}

log = logging.getLogger(__name__)


class RewriteState(Work):
    """`text` is the prompt itself if the rewrite was refused."""

    text: str = ""
    refusal: str | None = None


class Rewriter:
    """A trained model, any model under an instruction, or else the agent with a playbook."""

    def __init__(self, settings: Settings, inheritance: Inheritance) -> None:
        self._settings, self._advice = settings, advice_of(settings.search)
        self._inheritance = inheritance

    def begin(self, item: Item) -> Work:
        return RewriteState(
            prompt=item.prompt,
            row_settings=RowSettings.load(item.details),
            declined=self._inheritance.declined(item),
        )

    def take_on(self, shard: Shard, pilot_step: int | None) -> Step:
        return self._rewrite

    async def _rewrite(self, state: RewriteState, models: Models, _: Journal) -> None:
        check_length(prompt := state.prompt)
        options = self._settings.search
        agents = Agents(models.agents, self._settings, Meter(state.usage), options.max_tokens)
        terms = [*options.keep, *(state.row_settings.keep if state.row_settings else ())]
        room = await models.generator.spare_tokens(prompt)
        for _attempt in range(min(options.tries, 2)):
            text = await self._write(agents, prompt, terms, room, state.refusal)
            excess = -await models.generator.spare_tokens(text) - max(0, -room)
            state.refusal = exact_refusal(prompt, text, terms, excess)
            if state.is_declined(text):
                state.refusal = DECLINED
            if not state.refusal:
                break
        state.text = prompt if state.refusal or text.split() == prompt.split() else text

    async def _write(
        self, agents: Agents, prompt: str, terms: list[str], room: int, refusal: str | None
    ) -> str:
        settings, again = self._settings, refusal is not None
        if settings.rewriter:
            return await applied(agents, settings, prompt, again)
        if settings.search.instruction:
            return await as_instructed(agents, settings, prompt, again)
        values = rewrite_values(settings, prompt) | self._advice
        values |= {"keep": fixed_text(prompt, terms), "room": room, "refusal": refusal}
        return (await agents.ask(roles.REWRITE.with_room_for(prompt), **values)).text


def _results(state: RewriteState, _: ReadImage) -> Iterator[Row]:
    changed = state.text != state.prompt
    reason = (
        "It was rewritten with no image drawn." if changed else "The rewriter left it as it is."
    )
    yield {
        "prompt": state.prompt,
        "optimized_prompt": state.text,
        "status": "rewritten" if changed else "no_gain",
        "reason": f"Its rewrite was refused ({state.refusal})." if state.refusal else reason,
        "confirmed": False,
        "row_settings": state.row_settings and state.row_settings.model_dump(),
        "images": 0,
        "tokens": state.cost.tokens,
        "usage": usage_rows(state),
    }


class RewriteJob(Job):
    manifest: Manifest
    name = "rewrite"
    state_type = RewriteState
    tables = {COMMIT: replace(TABLES[COMMIT], rows=_results), "failures": FAILURES}  # noqa: RUF012
    journaled = False

    @classmethod
    def settled(cls, settings: Settings) -> Settings:
        check_templates(settings)
        options, trained = settings.search, settings.rewriter or settings.search.instruction
        if isinstance(options.playbook, Playbook) and not (
            trained or is_shown_to_help(options.playbook)
        ):
            log.warning("The playbook shows nothing to help. Rewrites may hurt this generator.")
        pace = {
            name: value for name, value in PACE.items() if name not in settings.model_fields_set
        }
        return settings.model_copy(update=pace).only("rewriter" if settings.rewriter else "refiner")

    def crew(self) -> Rewriter:
        return Rewriter(self.settings, Inheritance(self.folder))

    def bounds(self) -> Bounds:
        return Bounds(images=(0, 0), tokens=self.settings.search.max_tokens)
