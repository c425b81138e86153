"""All that comes before the graph: check the input and the models, then plan."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from genpilot.agents.rendering import check_templates, fingerprint
from genpilot.analytics.report import REPORT
from genpilot.analytics.rewritten import CATALOG
from genpilot.configs.load import load_settings
from genpilot.configs.settings import Settings
from genpilot.io import manifest
from genpilot.io.catalog import Catalog, open_catalog
from genpilot.io.earlier import check_origin, copy_earlier
from genpilot.io.launches import remember_launch, stored_settings
from genpilot.io.plan import Plan, plan
from genpilot.io.playbooks import PLAYBOOK
from genpilot.io.shards import sweep
from genpilot.io.snapshot import write_snapshot
from genpilot.io.storage import SNAPSHOT, Folder
from genpilot.io.tables import TABLES
from genpilot.models.loading import OpenModels
from genpilot.models.loading import open_models as real_models
from genpilot.models.preflight import check_endpoints, check_hardware, find_revisions
from genpilot.pipeline.conclude import same_models, taught
from genpilot.ports import UsageError
from genpilot.search.parts import check_search
from genpilot.search.playbook.start import carried
from genpilot.transforms.job import Job
from genpilot.transforms.runtime import storage_faults

PACKAGES = ("genpilot", "apache-beam", "diffusers", "transformers", "torch", "scikit-learn")
# Names that a run writes to, and that a folder of the user's own might hold already.
TAKEN = {*TABLES, CATALOG, REPORT, PLAYBOOK, "stats"}


@dataclass(frozen=True)
class Prepared:
    job: Job
    plan: Plan


def prepare(
    catalog: str | Path,
    output: str | Path,
    settings: Settings,
    *,
    limit: int | None = None,
    prompt_column: str | None = None,
    start_from: str | Path | None = None,
    workers: int = 1,
    runs_here: bool = True,
    dry_run: bool = False,
    open_models: OpenModels = real_models,
) -> Prepared:
    """Plan what is left of the catalog. Bad input raises `UsageError` before anything is written.

    `start_from` is an earlier output folder, whose questions, rewrites and playbook are carried.
    `runs_here` says that the workers are on this machine, so its hardware must fit the models.
    A dry run writes nothing and looks for no model.
    """
    check_search(settings)
    check_endpoints(settings.models())
    source = open_catalog(str(catalog), prompt_column)
    folder = Folder(output)
    _check_folder(folder)
    manifest.check(folder, describe(folder, settings, find=False))
    old = Folder(start_from) if start_from and check_origin(folder, Folder(start_from)) else None
    real = open_models is real_models and not dry_run
    if real and runs_here:
        check_hardware(settings.models())
    job = Job(folder.absolute, settings, describe(folder, settings, find=real), open_models)
    prepared = plan_job(job, source, limit, workers, publish=not dry_run)
    if not dry_run:
        with storage_faults(job):
            if old:
                learned, alike = taught(old), same_models(old, job.manifest)
                copy_earlier(folder, old, learned and carried(learned, settings.search, alike))
            remember_launch(folder, settings)
    return prepared


def plan_job(
    job: Job, catalog: Catalog, limit: int | None, workers: int, publish: bool = True
) -> Prepared:
    folder, size = job.folder, job.settings.shard_size
    with tempfile.TemporaryDirectory() as scratch, storage_faults(job):
        write_snapshot(catalog, limit, snapshot := Path(scratch, SNAPSHOT))
        if publish:
            with snapshot.open("rb") as file:
                folder.replace(SNAPSHOT, partial(shutil.copyfileobj, file))
            sweep(folder)
        return Prepared(job, plan(folder, snapshot, size, workers, publish=publish))


def settings_of(
    run: Folder, configs: Sequence[str | Path] = (), values: Mapping[str, Any] | None = None
) -> Settings:
    """An earlier run's settings, with changes."""
    settings = load_settings(configs, values, base=stored_settings(run))
    check_templates(settings)
    return settings


def describe(folder: Folder, settings: Settings, find: bool) -> manifest.Manifest:
    """The manifest for a launch. A folder keeps to the model revisions that it began with."""
    stored = manifest.read_manifest(folder)
    revisions = stored.revisions if stored else {}
    return manifest.Manifest(
        settings=settings.identity(),
        templates=fingerprint(),
        revisions=find_revisions(settings.pinned(revisions).models()) if find else revisions,
        packages={name: version(name) for name in PACKAGES},
    )


def _check_folder(folder: Folder) -> None:
    try:
        is_file, names = folder.fs.isfile(folder.root), set(folder.names(""))
    except Exception as error:
        raise UsageError(f"The output folder {folder.url} cannot be opened: {error}.") from None
    if is_file:
        raise UsageError(f"The output {folder.url} is a file. Give a folder.")
    if SNAPSHOT not in names and (clashes := names & TAKEN):
        raise UsageError(
            f"{folder.url} holds {', '.join(sorted(clashes))}, which a run would write over. "
            "Give a new or empty folder as --output."
        )
