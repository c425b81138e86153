"""Read a user's catalog of prompts, in whichever format it comes."""

from genpilot.io.catalog.source import Catalog, batch_rows, open_catalog

__all__ = ["Catalog", "batch_rows", "open_catalog"]
