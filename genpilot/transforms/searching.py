"""The search as a job on the pipeline."""

import asyncio
from collections.abc import Sequence

from genpilot.configs.playbook import Playbook
from genpilot.configs.settings import Settings
from genpilot.io.earlier import earlier_of, keep_leader
from genpilot.io.launches import Bounds
from genpilot.io.manifest import Manifest
from genpilot.io.playbooks import FolderShelf
from genpilot.io.storage import Folder
from genpilot.io.tables import TABLES
from genpilot.ports import Journal, Models, PromptError
from genpilot.records import Item, RowSettings, SearchState, Work, key_of
from genpilot.search.audit import audit, choose_sample
from genpilot.search.budget import AUDIT_SHARE, Budget, Market
from genpilot.search.optimize import optimize
from genpilot.search.parts import check_search, choose_parts
from genpilot.search.playbook.learner import Learner
from genpilot.search.playbook.start import starting_playbook
from genpilot.transforms.job import Job, Step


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
        return SearchState(
            prompt=item.prompt,
            row_settings=RowSettings.load(item.details),
            earlier=next(filter(None, known), None),
        )

    def take_on(self, keys: Sequence[str], stored: Sequence[SearchState]) -> Step:
        budget = Budget(self._market, keys)
        for old in stored:
            budget.book(old.key, old.cost.images, ended=bool(old.result or old.failure))
            self._learner.learn(old)
        # Under a pinned playbook no prompt depends on another, so that a run can be repeated.
        shared = None if isinstance(self._settings.search.playbook, Playbook) else budget

        async def search(state: SearchState, models: Models, journal: Journal) -> None:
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
        async def step(state: SearchState, models: Models, journal: Journal) -> None:
            await audit(state, self._settings, models, journal)

        return [(state, step) for state in choose_sample(finished, self._settings)]


class SearchJob(Job):
    manifest: Manifest
    name = "search"
    state_type = SearchState
    tables = TABLES

    @classmethod
    def settled(cls, settings: Settings) -> Settings:
        check_search(settings)
        return settings

    def crew(self) -> SearchCrew:
        return SearchCrew(self.folder, self.settings)

    def bounds(self) -> Bounds:
        options, policy = self.settings.search, choose_parts(self.settings).policy
        most = policy.most_images / (1 - AUDIT_SHARE * self.settings.audit)
        return Bounds(
            images=(options.diagnosis_images, min(most, options.max_images or most)),
            tokens=options.max_tokens,
            learns=options.by_evidence and options.playbook is True,
        )
