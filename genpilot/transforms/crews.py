"""How one worker carries out a job's prompts, and what they share beyond the models."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Protocol

from genpilot.configs.playbook import Playbook
from genpilot.configs.settings import Settings
from genpilot.io.earlier import earlier_of, keep_leader
from genpilot.io.journal import PromptJournal
from genpilot.io.playbooks import FolderShelf
from genpilot.io.storage import Folder
from genpilot.ports import Models, PromptError
from genpilot.records import EvaluationState, Item, SearchState, Work, key_of
from genpilot.search.audit import audit, choose_sample
from genpilot.search.budget import Budget, Market
from genpilot.search.evaluate import evaluate
from genpilot.search.optimize import optimize
from genpilot.search.playbook.learner import Learner
from genpilot.search.playbook.start import starting_playbook

# Carries a state to its end, saving it as it goes.
Step = Callable[[Any, Models, PromptJournal], Awaitable[None]]


class Crew(Protocol):
    def begin(self, item: Item) -> Work:
        """The state of a prompt on which no work is stored. It may block."""

    def take_on(self, keys: Sequence[str], stored: Sequence[Any]) -> Step:
        """How to work on each prompt of a shard, given the states that its journal has."""

    def follow_up(self, finished: Sequence[Any]) -> list[tuple[Work, Step]]:
        """More work on some of a shard's finished records. The same records give the same list."""


class SearchCrew:
    def __init__(self, folder: Folder, settings: Settings) -> None:
        self._folder, self._settings, options = folder, settings, settings.search
        self._market = Market(options)
        shelf = FolderShelf(folder)
        self._learner = Learner(starting_playbook(options, shelf.carried()), shelf, options)

    def begin(self, item: Item) -> Work:
        # A row that has gained settings since then still gains from what its text taught.
        known = (
            earlier_of(self._folder, k) for k in dict.fromkeys((item.key, key_of(item.prompt)))
        )
        return SearchState(**item._asdict(), earlier=next(filter(None, known), None))

    def take_on(self, keys: Sequence[str], stored: Sequence[SearchState]) -> Step:
        budget = Budget(self._market, keys)
        for old in stored:
            budget.book(old.key, old.cost.images, ended=bool(old.result or old.failure))
            self._learner.learn(old)
        # Under a pinned playbook no prompt depends on another, so that a run can be repeated.
        shared = None if isinstance(self._settings.search.playbook, Playbook) else budget

        async def search(state: SearchState, models: Models, journal: PromptJournal) -> None:
            playbook = await self._learner.playbook_for(state)
            try:
                await optimize(state, self._settings, models, journal, playbook, shared)
            except PromptError:
                await asyncio.to_thread(keep_leader, self._folder, state)
                raise
            finally:
                budget.settle(state.key, state.cost.images)
                self._learner.learn(state)

        return search

    def follow_up(self, finished: Sequence[SearchState]) -> list[tuple[Work, Step]]:
        async def step(state: SearchState, models: Models, journal: PromptJournal) -> None:
            await audit(state, self._settings, models, journal)

        return [(state, step) for state in choose_sample(finished, self._settings)]


class EvaluationCrew:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def begin(self, item: Item) -> Work:
        return EvaluationState(prompt=item.prompt)

    def take_on(self, keys: Sequence[str], stored: Sequence[EvaluationState]) -> Step:
        return lambda state, models, journal: evaluate(state, self._settings, models, journal)

    def follow_up(self, finished: Sequence[EvaluationState]) -> list[tuple[Work, Step]]:
        return []
