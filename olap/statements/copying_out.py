"""COPY TO: a query's rows to a file, or to a folder of files."""

import os
from collections.abc import Generator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import pyarrow as pa

from olap.errors import ProgrammingError
from olap.formats.encodings import Encoding
from olap.formats.publishing import Destination, Existing, new_file, new_folder
from olap.formats.readable import distinct_names
from olap.formats.writers import Layout, Writer
from olap.functions import explicit_cast
from olap.functions.json.writing import is_json, known_as_json
from olap.plan.expressions import Column, Expression, SortKey
from olap.plan.nodes import Filter, Limit, Plan, Project, Query, Sort
from olap.statements import copy_options
from olap.statements.copy_options import Options
from olap.statements.namespace import Namespace
from olap.statements.rows import Rows, StoredRows, values_query
from olap.statements.writing import query_of
from olap.storage.passing_rows import PassingRows
from olap.types import BIGINT, VARCHAR, Field, Kind, list_of

_FOLDER_OPTIONS = ("partition_by", "file_size_bytes", "row_groups_per_file")
# Equal values of these can have different texts, and so different folders.
_SPELLED_SEVERAL_WAYS = (Kind.FLOAT, Kind.DOUBLE, Kind.INTERVAL, Kind.TIMETZ)


def copy_to(namespace: Namespace, query: Query, path: str, options: Options) -> Rows:
    columns = dict(zip(distinct_names(query.names), query.outputs, strict=True))
    is_folder = options.flag("per_thread_output") or any(n in options.left for n in _FOLDER_OPTIONS)
    keys = copy_options.find_columns("PARTITION_BY", options.texts("partition_by"), list(columns))
    omitted = [] if options.flag("write_partition_columns") else keys
    written = {n: _marked(query.plan, column) for n, column in columns.items() if n not in omitted}
    if not written:
        raise ProgrammingError("PARTITION_BY leaves no column. Give WRITE_PARTITION_COLUMNS")
    format_ = copy_options.take_format(options, path)
    compression = copy_options.take_compression(options, format_, path)
    encoding = copy_options.take_encoding(options, format_, compression, written)
    if not is_folder and (options.flag("append") or "filename_pattern" in options.left):
        raise ProgrammingError(
            "APPEND and FILENAME_PATTERN are for a folder of files. "
            "Give PARTITION_BY, FILE_SIZE_BYTES or PER_THREAD_OUTPUT"
        )
    existing, pattern = copy_options.take_existing(options)
    layout = copy_options.take_layout(options, format_, compression, keys, pattern)
    returns_files = options.flag("return_files")
    for permission in ("use_tmp_file", "preserve_order"):  # to be less careful, which is not needed
        options.flag(permission)
    options.require_none_left(f"COPY TO {format_}")

    if is_folder:
        if existing is Existing.REPLACE:
            _require_expendable(namespace, path)
        writer = _writer(namespace, encoding, layout)
        rows = _stream(namespace, query.plan, encoding, [columns[key] for key in keys])
        with new_folder(destination(namespace, path), existing) as root, closing(rows):
            files = [os.path.join(path, name) for name in writer.write_folder(rows, root)]
        count = writer.count
    else:
        files, count = [path], write_file(namespace, query.plan, encoding, path)
    if not returns_files:
        return StoredRows.of_count(count)
    fields = Field("Count", BIGINT), Field("Files", list_of(VARCHAR))
    table = namespace.runner.to_table(values_query(fields, [(count, tuple(files))]))
    return StoredRows(fields, table)


def write_file(namespace: Namespace, plan: Plan, encoding: Encoding, path: str) -> int:
    """Returns the number of rows."""
    writer, rows = _writer(namespace, encoding, Layout()), _stream(namespace, plan, encoding, [])
    with new_file(destination(namespace, path)) as file, closing(rows):
        writer.write_file(rows, file)
    return writer.count


def destination(namespace: Namespace, path: str) -> Destination:
    namespace.require_writer()
    return Destination(path, namespace.file_access(), namespace.database.settings.temp_directory)


def _marked(plan: Plan, column: Column) -> Expression:
    """Text that a JSON function made is not quoted again in a JSON file."""
    source: Expression = column
    while isinstance(source, Column) and isinstance(plan, Project | Filter | Sort | Limit):
        if isinstance(plan, Project):
            source = plan.outputs[source]
        plan = plan.child
    return known_as_json(column) if is_json(source) else column


def _writer(namespace: Namespace, encoding: Encoding, layout: Layout) -> Writer:
    check = partial(namespace.runner.require_no_interrupt, namespace.runner.interrupts)
    return Writer(encoding, layout, namespace.database.settings, check)


def _stream(
    namespace: Namespace, plan: Plan, encoding: Encoding, keys: Sequence[Column]
) -> Generator[pa.RecordBatch, None, None]:
    """The sort is stable, so each partition keeps the order of the query."""
    if keys:
        plan = Sort(plan, tuple([SortKey(_sorted_as(key)) for key in keys]))
    values = [*encoding.columns, *(explicit_cast(key, VARCHAR) for key in keys)]
    outputs = {Column("written", value.type): value for value in values}
    passing = PassingRows(namespace.database.budget)
    with closing(namespace.runner.stream(query_of(Project(plan, outputs)))) as batches:
        for batch in batches:
            passing.add(batch)
            yield batch


def _sorted_as(key: Column) -> Expression:
    return explicit_cast(key, VARCHAR) if key.type.contains(*_SPELLED_SEVERAL_WAYS) else key


def _require_expendable(namespace: Namespace, path: str) -> None:
    """A slip such as `TO '.'` must not delete the job along with its last output."""
    if not (local := namespace.file_access().local_path(path)) or "\0" in local:
        return
    needed = {"the working directory": os.getcwd(), "the home folder": os.path.expanduser("~")}
    needed |= {
        f'the database "{s.name}"': s.folder for s in namespace.database.stores.values() if s.folder
    }
    for what, folder in needed.items():
        if Path(os.path.realpath(folder)).is_relative_to(os.path.realpath(local)):
            raise ProgrammingError(f'OVERWRITE would delete all of "{path}", which holds {what}')
