"""All that comes before the graph: check the input and the models, then plan."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from genpilot.agents.rendering import check_templates, fingerprint
from genpilot.analytics.rewritten import CATALOG
from genpilot.configs.load import load_settings
from genpilot.configs.settings import Settings
from genpilot.io import manifest
from genpilot.io.catalog import open_catalog
from genpilot.io.decisions import DECISIONS
from genpilot.io.earlier import check_origin, copy_earlier
from genpilot.io.launches import stored_settings
from genpilot.io.pilots import PLAYBOOK, taught
from genpilot.io.snapshot import Selection, listing_of, random_keys
from genpilot.io.storage import SNAPSHOT, Folder
from genpilot.io.tables import TABLES
from genpilot.models.fingerprint import fingerprints
from genpilot.models.loading import OpenModels
from genpilot.models.preflight import check_endpoints, check_hardware, find_revisions
from genpilot.pipeline.check import open_checked
from genpilot.pipeline.planning import ONE_WORKER, Fleet, Prepared, planned
from genpilot.ports import UsageError
from genpilot.report.page import REPORT
from genpilot.transforms.faults import storage_faults
from genpilot.transforms.job import Job
from genpilot.transforms.searching import SearchJob

PACKAGES = ("genpilot", "apache-beam", "diffusers", "transformers", "torch", "scikit-learn")
# Names that a run writes to, and that a folder of the user's own might hold already.
TAKEN = {*TABLES, CATALOG, REPORT, PLAYBOOK, DECISIONS, "stats"}


log = logging.getLogger(__name__)


def prepare(
    catalog: str | Path, output: str | Path, settings: Settings, **options: Any
) -> Prepared:
    """Plan what is left of the catalog, for a pipeline of your own. See `launching`."""
    settings = SearchJob.settled(settings)
    with launching(catalog, output, settings, **options) as prepared:
        return prepared


@contextmanager
def launching(
    catalog: str | Path,
    output: str | Path,
    settings: Settings,
    *,
    limit: int | None = None,
    sample: int | None = None,
    prompt_column: str | None = None,
    encoding: str | None = None,
    start_from: str | Path | None = None,
    fleet: Fleet = ONE_WORKER,
    dry_run: bool = False,
    kind: type[Job] = SearchJob,
    open_models: OpenModels = open_checked,
) -> Iterator[Prepared]:
    """Plan what is left of the catalog. Bad input raises `UsageError` before anything is written.

    The settings have been `settled` by their `kind` of job.
    `start_from` is an earlier output folder, whose questions, rewrites and playbook are carried.
    A dry run writes nothing and looks for no model.
    """
    if limit is not None and sample is not None:
        raise UsageError("--limit takes the first rows, and --sample random ones. Give only one.")
    check_endpoints(settings.models())
    source = open_catalog(str(catalog), prompt_column, encoding, settings.columns)
    folder = Folder(output)
    check_folder(folder)
    stored = describe(folder, settings).model_copy(update={"job": kind.name})
    manifest.check(folder, stored)
    old = Folder(start_from) if start_from and check_origin(folder, Folder(start_from)) else None
    found = (
        stored if dry_run else stored.model_copy(update=inspect(settings, stored.revisions, fleet))
    )
    manifest.check(folder, found)
    job = kind(folder.absolute, settings, found, open_models)
    keys = None if sample is None else random_keys(listing_of(source), sample, settings.seed)
    with planned(job, listing_of(source), Selection(limit, keys), fleet, dry_run) as prepared:
        log.info("%s", source.usage)
        if "negative_prompt" in source.setting_columns and settings.generator.guidance == 0:
            log.warning("A negative prompt has no effect at this generator's guidance of 0.")
        if old and not dry_run:
            with storage_faults(job):
                playbook = taught(old)
                if playbook and not found.measures_like(manifest.require_manifest(old)):
                    playbook = playbook.only_repairs()
                copy_earlier(folder, old, playbook)
        yield prepared


def settings_of(
    run: Folder, configs: Sequence[str | Path] = (), values: Mapping[str, Any] | None = None
) -> Settings:
    """An earlier run's settings, with changes."""
    settings = load_settings(configs, values, base=stored_settings(run))
    check_templates(settings)
    return settings


def describe(folder: Folder, settings: Settings) -> manifest.Manifest:
    """The manifest for a launch. A folder keeps to the model revisions that it began with."""
    stored = manifest.read_manifest(folder)
    return manifest.Manifest(
        settings=settings.identity(),
        templates=fingerprint(),
        revisions=stored.revisions if stored else {},
        packages=package_versions(),
    )


def package_versions() -> dict[str, str]:
    return {name: version(name) for name in PACKAGES}


def inspect(settings: Settings, revisions: Mapping[str, str], fleet: Fleet) -> dict[str, Any]:
    """Find the models without loading them. Returns a manifest's `revisions` and `weights`."""
    models = settings.pinned(revisions).models()
    check_hardware(models) if fleet.here else check_endpoints(models)
    return {"revisions": find_revisions(models), "weights": fingerprints(models)}


def check_folder(folder: Folder) -> None:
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
