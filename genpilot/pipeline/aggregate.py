"""The DuckDB pass. All that it writes can be made again from the tables."""

from collections.abc import Sequence
from functools import partial
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq

from genpilot.analytics.queries import open_run, sql
from genpilot.analytics.rewritten import write_catalog
from genpilot.analytics.summary import Summary, summary_of
from genpilot.analytics.tactics import tactics_table
from genpilot.configs.load import suggest
from genpilot.io.catalog import batch_rows
from genpilot.io.database import Database
from genpilot.io.manifest import FORMAT_VERSION, read_manifest
from genpilot.io.packs import pack
from genpilot.io.pilots import taught
from genpilot.io.snapshot import open_snapshot
from genpilot.io.storage import Folder
from genpilot.ports import UsageError
from genpilot.report.page import write_report

STATS = ("error_patterns", "pattern_pairs", "error_branches", "score_by_round", "added_words")
NO_LABELS = pa.schema({"key": pa.string(), "label": pa.string()}).empty_table()


def aggregate(folder: Folder, by: Sequence[str] = ()) -> Summary:
    """Write the catalog, the report and the statistics, those also by each column in `by`."""
    manifest = read_manifest(folder)  # Nothing is written into a folder of a later format.
    pack(folder)
    with open_run(folder, "errors", "candidates", "usage") as database:
        for column in by:
            _group_by(database, folder, column)
            for name in STATS:
                table = database.sql(sql(f"stats/{name}")).to_arrow_table()
                write_stats(folder, f"by_{quote(column, safe='')}/{name}", table)
        write_catalog(database, folder)
        database.execute("""
            CREATE OR REPLACE TABLE groups AS
            SELECT DISTINCT key, '' AS "group" FROM catalog WHERE key IS NOT NULL
        """)
        stats = {
            name: database.sql(sql(f"stats/{name}")).to_arrow_table().drop_columns("group")
            for name in STATS
        }
        stats["usage"] = database.sql(sql("usage")).to_arrow_table()
        if not manifest or manifest.format_version == FORMAT_VERSION:  # An older one's is its own.
            stats["playbook"] = tactics_table(taught(folder))
        for name, table in stats.items():
            write_stats(folder, name, table)
        summary = summary_of(database, folder)
        write_report(database, folder, stats, summary)
        return summary


def write_stats(folder: Folder, name: str, table: pa.Table) -> None:
    folder.replace(f"stats/{name}.parquet", partial(pq.write_table, table))


def _group_by(database: Database, folder: Folder, column: str) -> None:
    """The column reaches the queries as data, so its name is never part of their text."""
    with open_snapshot(folder) as snapshot:
        names = snapshot.schema_arrow.field("columns").type.names
        if column not in names:
            raise UsageError(
                f"The catalog has no column {column}.{suggest(column, names)} "
                f"Its columns are: {', '.join(names)}."
            )
        batches = snapshot.iter_batches(batch_rows(snapshot), columns=["key", "columns"])
        labels = [
            pa.table({"key": batch["key"], "label": batch["columns"].field(column)})
            for batch in batches
        ]
    database.register("labels", pa.concat_tables(labels) if labels else NO_LABELS)
    database.execute("""
        CREATE OR REPLACE TABLE groups AS
        SELECT DISTINCT key, coalesce(label::VARCHAR, '') AS "group"
        FROM labels WHERE key IS NOT NULL
    """)
