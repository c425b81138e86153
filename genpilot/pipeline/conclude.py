"""What follows the graph: the user's copy of the playbook, and then the DuckDB pass."""

from collections.abc import Sequence

from genpilot.analytics.summary import Summary
from genpilot.io.manifest import FORMAT_VERSION, read_manifest
from genpilot.io.pilots import PLAYBOOK, taught
from genpilot.io.storage import Folder
from genpilot.pipeline.aggregate import aggregate


def conclude(folder: Folder, by: Sequence[str] = ()) -> Summary:
    manifest = read_manifest(folder)
    if manifest and manifest.format_version == FORMAT_VERSION and (playbook := taught(folder)):
        folder.replace(PLAYBOOK, playbook.model_dump_json(indent=1).encode())
    return aggregate(folder, by)
