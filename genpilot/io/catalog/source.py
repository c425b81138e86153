"""From a path, a glob or a URL to a stream of rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from glob import has_magic
from pathlib import PurePosixPath
from shlex import quote
from textwrap import shorten
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from fsspec.core import url_to_fs
from fsspec.utils import infer_compression

from genpilot.configs.settings import Columns, locate
from genpilot.io.catalog.columns import prompt_column as find_prompt_column
from genpilot.io.catalog.formats import MAX_BYTES, TEXT_READERS, TOO_LARGE, read_xlsx
from genpilot.io.catalog.row_settings import idle_settings, setting_columns, settings_in
from genpilot.io.catalog.text import Decoder
from genpilot.io.storage import SNAPSHOT
from genpilot.ports import UsageError
from genpilot.records import RowSettings

BATCH_ROWS = 8_192
BATCH_BYTES = 32 * 2**20
FORMATS = ("parquet", *TEXT_READERS, "xlsx")

Batches = Callable[[], Iterator[pa.RecordBatch]]


@dataclass(frozen=True)
class Catalog:
    url: str
    schema: pa.Schema
    prompt_column: str
    _batches: Batches
    setting_columns: Mapping[str, str] = field(default_factory=dict)

    @property
    def usage(self) -> str:
        """Which columns are used, for a person."""
        used = {"the prompt": self.prompt_column, **self.setting_columns}
        line = "Columns used: " + ", ".join(f"{name!r} as {use}" for use, name in used.items())
        if idle := [repr(name) for name in self.schema.names if name not in used.values()]:
            line += f". Only carried along: {shorten(', '.join(idle), 200, placeholder=' ...')}"
        flags = idle_settings(self.schema, self.setting_columns).items()
        hint = " ".join(f"--set {quote(f'columns.{use}={name}')}" for use, name in flags)
        return f"{line}." + f" To use more, add: {hint}" * bool(hint)

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The rows in order, with all of the user's columns as they are."""
        with _reading(self.url):
            yield from self._batches()

    def prompts(self, batch: pa.RecordBatch, column: str | None = None) -> list[str | None]:
        with _reading(self.url):
            return list(batch[column or self.prompt_column].cast(pa.large_string()).to_pylist())

    def settings(self, batch: pa.RecordBatch, start: int) -> Sequence[RowSettings | None]:
        """`start` rows came before the batch."""
        with _reading(self.url):
            return settings_in(batch, self.setting_columns, start)


def open_catalog(
    url: str,
    prompt_column: str | None = None,
    encoding: str | None = None,
    columns: Columns | None = None,
) -> Catalog:
    """Raises `UsageError` if the catalog cannot be read or has no clear prompt column.

    Without `columns`, no row has settings.
    """
    with _reading(url):
        fs, path = url_to_fs(locate(url))
        single = fs.isfile(path)
        kind, files = (_format(path), [path]) if single else _find(fs, path)
        if encoding and kind not in TEXT_READERS:
            raise UsageError(f"--encoding is for text files, and this is {kind}")
        if kind == "parquet":
            schema, batches = _stream(fs, files, path)
        else:
            table = _load(fs, files, kind, single, prompt_column, Decoder(encoding))
            schema, batches = table.schema, lambda: iter(table.to_batches(BATCH_ROWS))
        name = find_prompt_column(schema.names, prompt_column)
        if pa.types.is_nested(held := schema.field(name).type) or held == pa.json_():
            raise UsageError(f"its column {name} holds lists or objects, and a prompt is text")
        used = setting_columns(schema, columns, name) if columns else {}
        return Catalog(url, schema, name, batches, used)


@contextmanager
def _reading(url: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each file system and each format has errors of its own.
        cause = str(error).rstrip(".") or type(error).__name__
        raise UsageError(f"The catalog {url} cannot be read: {cause}.") from None


def _suffix(path: str) -> str:
    name = PurePosixPath(path.partition("?")[0].lower())
    suffix = (name.with_suffix("") if infer_compression(name.name) else name).suffix[1:]
    return "parquet" if suffix in ("pq", "parq") else suffix


def _format(path: str) -> str:
    if (suffix := _suffix(path)) not in FORMATS:
        raise UsageError(f"its name must end in one of: .{', .'.join(FORMATS)}")
    return suffix


def _find(fs: Any, path: str) -> tuple[str, list[str]]:
    """The files of a folder or a glob, which must be of one format."""
    if fs.isdir(path):
        found = fs.find(path)
        # The output of an earlier run may lie inside the catalog's folder.
        outputs = tuple(f.removesuffix(SNAPSHOT) for f in found if f.endswith(f"/{SNAPSHOT}"))
        files = [f for f in found if not (_hidden(f.removeprefix(path)) or f.startswith(outputs))]
    elif has_magic(path):
        files = [file for file in fs.glob(path) if not _hidden(PurePosixPath(file).name)]
    else:
        raise UsageError("there is no such file or folder")
    kinds = sorted({_suffix(file) for file in files}.intersection(FORMATS))
    if not kinds:
        raise UsageError(f"it has no file that ends in one of: .{', .'.join(FORMATS)}")
    if len(kinds) > 1:
        raise UsageError(f"it mixes .{' and .'.join(kinds)}. Choose with a glob: '*.{kinds[0]}'")
    return kinds[0], sorted(file for file in files if _suffix(file) == kinds[0])


def _hidden(relative: str) -> bool:
    """What file managers, Excel and Spark leave beside the data."""
    *folders, name = relative.split("/")
    return name.startswith((".", "~$")) or any(part.startswith((".", "_")) for part in folders)


def _load(
    fs: Any, files: Sequence[str], kind: str, single: bool, wanted: str | None, decode: Decoder
) -> pa.Table:
    def table(data: bytes) -> pa.Table:
        if kind == "xlsx":
            return read_xlsx(data, wanted)
        return TEXT_READERS[kind](decode(data), wanted)

    contents, room = [], MAX_BYTES
    for file in files:
        with fs.open(file, compression="infer") as stream:
            contents.append(stream.read(room + 1))
        if (room := room - len(contents[-1])) < 0:
            raise UsageError(TOO_LARGE)
    if single:
        return table(contents[0])

    def each(read: Callable[[bytes], Any]) -> Iterator[Any]:
        for file, data in zip(files, contents, strict=True):
            try:
                yield read(data)
            except UsageError as error:
                raise UsageError(f"in {PurePosixPath(file).name}, {error}") from None

    if kind == "txt":
        names = [PurePosixPath(file).stem for file in files]
        return pa.table({"id": names, "prompt": [text.rstrip("\n") for text in each(decode)]})
    return pa.concat_tables(list(each(table)), promote_options="permissive")


def _stream(fs: Any, files: Sequence[str], root: str) -> tuple[pa.Schema, Batches]:
    """Folders such as `lang=en` stand for text columns that the files leave out."""
    place = {"format": "parquet", "filesystem": fs, "partition_base_dir": root}
    schemas = [pq.read_schema(file, filesystem=fs).remove_metadata() for file in files]
    found = ds.dataset(files, partitioning="hive", **place).schema.names
    folders = pa.schema({name: pa.string() for name in found if name not in schemas[0].names})
    schema = pa.unify_schemas([*schemas, folders], promote_options="permissive")
    dataset = ds.dataset(
        files, schema, partitioning=ds.partitioning(folders, flavor="hive"), **place
    )

    def batches() -> Iterator[pa.RecordBatch]:
        for file in dataset.get_fragments():
            yield from file.to_batches(schema, batch_size=batch_rows(file), batch_readahead=1)

    return schema, batches


def batch_rows(parquet: pq.ParquetFile | ds.ParquetFileFragment) -> int:
    """Fewer rows at a time from a file whose rows are heavy, as they are with images in them."""
    metadata = parquet.metadata
    size = sum(metadata.row_group(n).total_byte_size for n in range(metadata.num_row_groups))
    return int(max(1, min(BATCH_ROWS, BATCH_BYTES * metadata.num_rows // max(size, 1))))
