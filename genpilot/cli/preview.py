"""`genpilot preview`."""

import json
import sys

from genpilot.cli.arguments import Catalog, Configs, Encoding, PromptColumn, Values
from genpilot.configs.load import load_settings, parse_values


def preview(
    catalog: Catalog,
    prompt_column: PromptColumn = None,
    encoding: Encoding = None,
    configs: Configs = None,
    values: Values = None,
) -> None:
    """Print each row's prompt and settings as they will be read, as JSON Lines."""
    from genpilot.io.catalog import open_catalog

    columns = load_settings(configs or (), parse_values(values or ())).columns
    source, row = open_catalog(catalog, prompt_column, encoding, columns), 0
    for batch in source.batches():
        for prompt, own in zip(source.prompts(batch), source.settings(batch, row), strict=True):
            settings = own.model_dump(exclude_defaults=True) if own else {}
            line = json.dumps({"row": row, "prompt": prompt or "", **settings}, ensure_ascii=False)
            sys.stdout.buffer.write(f"{line}\n".encode())
            row += 1
    sys.stdout.flush()
