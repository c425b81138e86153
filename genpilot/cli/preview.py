"""`genpilot preview`."""

import json
import sys

from genpilot.cli.arguments import Catalog, PromptColumn


def preview(catalog: Catalog, prompt_column: PromptColumn = None) -> None:
    """Print each row's prompt as it will be read, as JSON Lines. No model is loaded."""
    from genpilot.io.catalog import open_catalog

    source = open_catalog(catalog, prompt_column)
    prompts = (prompt for batch in source.batches() for prompt in source.prompts(batch))
    for row, prompt in enumerate(prompts):
        line = json.dumps({"row": row, "prompt": prompt or ""}, ensure_ascii=False)
        sys.stdout.buffer.write(f"{line}\n".encode())
    sys.stdout.flush()
