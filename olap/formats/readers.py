"""The `read_*` functions: a format's own reader under the layer that all formats share."""

from collections.abc import Callable
from dataclasses import replace

from olap.formats.file_selection import Selection, select_files
from olap.formats.file_tables import FileTable, Format
from olap.formats.path_columns import PathTable, with_path_columns
from olap.formats.table_call import TableCall
from olap.plan.table import Table


def read_files(call: TableCall, open_format: Callable[[Selection, TableCall], Format]) -> Table:
    selection, own = select_files(call)
    table = FileTable.of(call.name, open_format(selection, own), selection)
    if selection.is_prunable:
        return with_path_columns(table)
    return table.over(selection.files)


def with_filename(table: Table) -> Table | None:
    """The same rows with a column `filename`, if they are files' and have none."""
    files = table.table if isinstance(table, PathTable) else table
    if not isinstance(files, FileTable) or any(n.lower() == "filename" for n, _ in table.fields):
        return None
    if files.selection.name_column:
        return None
    selection = replace(files.selection, name_column="filename")
    return with_path_columns(FileTable.of(files.name, files.format, selection))
