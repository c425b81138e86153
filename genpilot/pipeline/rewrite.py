"""Launch the job that only rewrites."""

from pathlib import Path
from typing import Any

from genpilot.analytics.summary import Summary
from genpilot.configs.settings import Settings
from genpilot.io.manifest import require_manifest
from genpilot.io.pilots import PLAYBOOK, read_playbook, taught
from genpilot.io.storage import Folder
from genpilot.pipeline.launch import run
from genpilot.ports import UsageError
from genpilot.rewriting.job import RewriteJob


def rewrite(
    catalog: str | Path,
    output: str | Path,
    settings: Settings,
    *,
    start_from: str | Path | None = None,
    **options: Any,
) -> Summary:
    """Rewrite each prompt with no image drawn. It resumes, and takes the options of `run`.

    `start_from` is a search's folder, whose playbook advises the agent. No text that its
    reviewer declined is shipped.
    """
    settings = advised(settings, start_from)
    return run(catalog, output, settings, start_from=start_from, **options, kind=RewriteJob)


def advised(settings: Settings, start_from: str | Path | None) -> Settings:
    if not start_from:
        return settings
    if settings.rewriter or settings.search.instruction:
        raise UsageError("--from gives the agent a playbook, and this rewriter takes no advice.")
    require_manifest(old := Folder(start_from))
    if not (playbook := read_playbook(old, PLAYBOOK) or taught(old)):
        raise UsageError(f"{old.url} has no playbook. Only the default search has a pilot.")
    search = settings.search.model_copy(update={"playbook": playbook})
    return settings.model_copy(update={"search": search})
