"""Put a launch into its folder, and take it out again if no worker gets past its check."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from genpilot.agents import roles
from genpilot.configs.settings import Settings
from genpilot.io.earlier import EARLIER
from genpilot.io.launches import LAUNCH, Tariff, Terms, remember_launch
from genpilot.io.plan import PLANS, Plan, plan, withdraw
from genpilot.io.presence import SHIFTS, occupied
from genpilot.io.shards import SHARDS, sweep
from genpilot.io.snapshot import Listing, Selection, write_snapshot
from genpilot.io.storage import SNAPSHOT, STAGING, Folder
from genpilot.ports import GenPilotError
from genpilot.transforms.faults import storage_faults
from genpilot.transforms.job import Job


class Fleet(NamedTuple):
    """`here` says that the workers are on this machine, so its hardware must fit the models."""

    workers: int = 1
    threads: int = 1
    here: bool = True


ONE_WORKER = Fleet()


@dataclass(frozen=True)
class Prepared:
    job: Job
    plan: Plan
    terms: Terms


@contextmanager
def planned(
    job: Job, listing: Listing, selection: Selection, fleet: Fleet, dry_run: bool = False
) -> Iterator[Prepared]:
    """The folder is this launch's alone while the context lasts. A dry run writes nothing."""
    folder, settings = job.folder, job.settings
    terms = Terms(
        workers=fleet.workers,
        concurrency=settings.concurrency,
        **dict(job.bounds()),
        tariff=_tariff(settings),
    )
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        with storage_faults(job):
            write_snapshot(listing, selection, snapshot := Path(scratch, "new"))
            if not dry_run:
                stack.enter_context(_without_trace(folder))
                stack.enter_context(_revocable(job, Path(scratch)))
                upload(folder, SNAPSHOT, snapshot)
                remember_launch(folder, settings, terms)
                sweep(folder)
            at_once = fleet.workers * fleet.threads
            found = plan(
                folder,
                snapshot,
                settings.shard_size,
                at_once,
                sampled=job.sampled,
                at_random=selection.keys is not None,
                publish=not dry_run,
            )
        yield Prepared(replace(job, pilot_shards=found.pilot_shards), found, terms)


@contextmanager
def _revocable(job: Job, scratch: Path) -> Iterator[None]:
    """Models are tried on the workers, so a wrong key or URL is refused only after the plan."""
    folder, names = job.folder, set(job.folder.names(""))
    with occupied(folder):
        plans = set(folder.names(PLANS, ".json"))
        kept = [name for name in (SNAPSHOT, LAUNCH) if folder.exists(name)]
        for name in kept:
            folder.fs.get_file(folder.path(name), str(scratch / name))

        def revoke() -> None:
            for number in set(folder.names(PLANS, ".json")) - plans:
                withdraw(folder, number)
            for name in {PLANS, SHARDS, EARLIER} - names:
                folder.remove(name)
            for name in kept:
                upload(folder, name, scratch / name)
            for name in sorted({LAUNCH, SNAPSHOT}.difference(kept), reverse=True):
                folder.delete(name)

        try:
            yield
        except GenPilotError:
            with suppress(OSError):
                if not any(name.startswith(job.id) for name in folder.names(SHIFTS)):
                    revoke()
            raise


@contextmanager
def _without_trace(folder: Folder) -> Iterator[None]:
    """Remove the directories that were made for a launch which leaves no file."""
    staging = Path(folder.path(STAGING))
    made = [path for path in (staging, *staging.parents) if folder.local and not path.exists()]
    try:
        yield
    finally:
        with suppress(OSError):
            for directory in () if folder.exists(SNAPSHOT) else made:
                directory.rmdir()


def upload(folder: Folder, name: str, path: Path) -> None:
    with path.open("rb") as file:
        folder.replace(name, partial(shutil.copyfileobj, file))


def _tariff(settings: Settings) -> Tariff | None:
    if not (prices := settings.prices):
        return None
    seats = {role.name: role.seat for role in vars(roles).values() if isinstance(role, roles.Role)}
    tokens = {str(role): getattr(prices, seat) or prices.agent for role, seat in seats.items()}
    return Tariff(currency=prices.currency, image=prices.image, hour=prices.hour, tokens=tokens)
