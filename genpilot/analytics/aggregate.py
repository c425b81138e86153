"""The DuckDB pass. All that it writes can be made again from the tables."""

from functools import partial

import pyarrow.parquet as pq

from genpilot.analytics.queries import open_run, sql
from genpilot.analytics.rewritten import CATALOG, write_catalog
from genpilot.io.storage import Folder

STATS = ("error_patterns", "usage")


def aggregate(folder: Folder) -> None:
    with open_run(folder) as database:
        folder.replace(CATALOG, partial(write_catalog, database, folder))
        for name in STATS:
            table = database.sql(sql(name)).to_arrow_table()
            folder.replace(f"stats/{name}.parquet", partial(pq.write_table, table))
