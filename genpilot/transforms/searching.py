"""The search as a job on the pipeline: the pilot's steps, then each prompt's search and audit."""

import sys
import threading
from functools import cache

from genpilot.configs.budget import AUDIT_ARMS, RACE_IMAGES, Budget, least_threshold
from genpilot.configs.settings import Settings
from genpilot.io import pilots
from genpilot.io.earlier import Inheritance
from genpilot.io.journal import PromptJournal
from genpilot.io.launches import Bounds
from genpilot.io.manifest import Manifest
from genpilot.io.plan import launch_of, read_launch
from genpilot.io.shards import Shard, read_shard
from genpilot.io.storage import Folder
from genpilot.io.tables import TABLES
from genpilot.ports import Journal, Models
from genpilot.records import Item, RowSettings, SearchState, Work
from genpilot.search.audit import audit
from genpilot.search.context import Allowance, Search
from genpilot.search.optimize import optimize
from genpilot.search.parts import check_search, choose_parts
from genpilot.search.pilot.freeze import PilotResult, freeze
from genpilot.search.pilot.race import STEPS, Standings, first_standings, next_standings
from genpilot.search.pilot.trials import run_trials
from genpilot.search.prior import Prior
from genpilot.transforms.job import Job, Step


class StoredPilot:
    """One launch's pilot, as its folder has it. Its calls block.

    Each decision is made from the journal by the first worker that needs it, when the graph has
    brought every sampled prompt through the step before.
    """

    def __init__(self, folder: Folder, settings: Settings, number: int) -> None:
        self._folder, self._settings, self._number = folder, settings, number
        self.launch = read_launch(folder, number)
        self.budget = Budget.of(settings, self.launch.prompts)
        earlier = pilots.largest_playbook(folder, before=number) if self.budget.sampled else None
        self.start = Prior(earlier, settings) if earlier else Prior.without_pilot(settings)
        self.standings, self.outcome = cache(self._standings), cache(self._outcome)

    def _standings(self, step: int) -> Standings:
        if not step:
            return first_standings(self._settings, self.start, self.budget)

        def decide() -> Standings:
            return next_standings(self.standings(step - 1), self._states(), step)

        return pilots.decided(self._folder, self._number, f"step-{step}", Standings, decide)

    def _outcome(self) -> tuple[Prior, PilotResult]:
        """Without a pilot nothing predicts a prompt's cost, so each is held to its own share."""
        settings, budget = self._settings, self.budget
        if not budget.sampled:
            playbook = self.start.playbook
            threshold = max(playbook.threshold, least_threshold(settings.search))
            share = budget.search_images // budget.prompts
            cap = share if settings.search.policy == "evidence" else sys.maxsize
            return self.start, PilotResult(
                playbook=playbook, threshold=threshold, images={}, cap=cap
            )

        def decide() -> PilotResult:
            (winner,) = self.standings(STEPS - 1).instructions
            return freeze(self._states(), winner, self.start, settings, budget, self.launch.beyond)

        result = pilots.decided(self._folder, self._number, pilots.RESULT, PilotResult, decide)
        return Prior(result.playbook, settings), result

    def _states(self) -> list[SearchState]:
        def stored(journal: PromptJournal) -> bytes | None:
            return journal.latest()[0]

        journals = [
            PromptJournal(self._folder, name, item.key)
            for name in self.launch.pilot_shards
            for item in read_shard(self._folder, name).items
        ]
        with self._folder.readers() as pool:
            return list(
                map(SearchState.model_validate_json, filter(None, pool.map(stored, journals)))
            )


class SearchCrew:
    def __init__(self, folder: Folder, settings: Settings) -> None:
        self._folder, self._settings = folder, settings
        self._inheritance = Inheritance(folder)
        self._pilot = cache(lambda number: StoredPilot(folder, settings, number))
        self._lock = threading.Lock()  # So that one worker makes each decision only once.

    def begin(self, item: Item) -> Work:
        return SearchState(
            prompt=item.prompt,
            row_settings=RowSettings.load(item.details),
            earlier=self._inheritance.earlier(item),
            declined=self._inheritance.declined(item),
            generation=self._inheritance.generation,
        )

    def take_on(self, shard: Shard, pilot_step: int | None) -> Step:
        with self._lock:
            pilot = self._pilot(launch_of(shard.name))
            start = pilot.launch.starts[pilot.launch.shards.index(shard.name)]
            ranks = {item.key: rank for rank, item in enumerate(shard.items, start)}
            if pilot_step is None:
                return self._searching(pilot, ranks, launch_of(shard.name))
            return self._piloting(pilot, ranks, pilot_step)

    def _piloting(self, pilot: StoredPilot, ranks: dict[str, int], step: int) -> Step:
        standings, allowance = pilot.standings(step), Allowance(RACE_IMAGES)

        async def trials(state: SearchState, models: Models, journal: Journal) -> None:
            rank = ranks[state.key]
            own = self._capped(allowance, pilot.budget, rank)
            search = self._search(state, models, journal, pilot.start, own)
            await run_trials(search, step, standings, pilot.budget, rank)

        return trials

    def _searching(self, pilot: StoredPilot, ranks: dict[str, int], launch: int) -> Step:
        (prior, result), budget = pilot.outcome(), pilot.budget

        async def search(state: SearchState, models: Models, journal: Journal) -> None:
            rank = ranks[state.key]
            state.playbook = f"{launch:04}" if budget.sampled else None
            allowance = self._capped(result.allowance(state.key), budget, rank)
            await optimize(self._search(state, models, journal, prior, allowance))
            if budget.audits(rank):
                await audit(state, self._settings, models, journal, budget)

        return search

    def _capped(self, allowance: Allowance, budget: Budget, rank: int) -> Allowance:
        """Under `search.max_images`, with room for the prompt's audit if it is to have one."""
        most = self._settings.search.max_images or sys.maxsize
        if budget.audits(rank):
            most -= AUDIT_ARMS * budget.audit_seeds
        return allowance._replace(images=min(allowance.images, most))

    def _search(
        self,
        state: SearchState,
        models: Models,
        journal: Journal,
        prior: Prior,
        allowance: Allowance,
    ) -> Search:
        parts = choose_parts(self._settings, models.judge)
        return Search(state, self._settings, models, journal, parts, prior, allowance)


class SearchJob(Job):
    manifest: Manifest

    name = "search"
    state_type = SearchState
    tables = TABLES
    pilot_steps = STEPS

    @classmethod
    def settled(cls, settings: Settings) -> Settings:
        check_search(settings)
        return settings

    def crew(self) -> SearchCrew:
        return SearchCrew(self.folder, self.settings)

    def sampled(self, prompts: int) -> int:
        return Budget.of(self.settings, prompts).sampled

    def bounds(self) -> Bounds:
        options, most = self.settings.search, choose_parts(self.settings).policy.most_images
        return Bounds(
            images=(options.diagnosis_images, most),
            cap=options.max_images,
            mean_images=options.mean_images,
            audited=self.settings.audit,
            tokens=options.max_tokens,
        )
