"""The columns that the files of one `read_csv` have together."""

from functools import lru_cache, partial

from olap.errors import DataError
from olap.formats.csv_file import CsvFile
from olap.formats.csv_options import CsvOptions, csv_options
from olap.formats.file_selection import Selection
from olap.formats.file_tables import Format, merged_format
from olap.formats.files import File
from olap.formats.spellings import common_type
from olap.formats.table_call import TableCall
from olap.types import NULL, VARCHAR, Field


def csv_format(selection: Selection, call: TableCall) -> Format:
    options = csv_options(call)
    open_file = partial(_opened, options)

    def inspect(file: File) -> CsvFile | None:
        opened = open_file(file)
        return opened if opened.fields else None

    sampled = selection.sample(-1 if options.sample_size == -1 else options.files_to_sniff, inspect)
    if not sampled:
        path = selection.files[0].path
        raise DataError(f'"{path}" is empty. Give columns = {{...}} to read no rows')
    merged = merged_format(selection, sampled, open_file, common_type)
    fields = [Field(name, VARCHAR if type_ == NULL else type_) for name, type_ in merged.fields]
    return merged._replace(fields=tuple(fields), is_portable=options.rejects is None)


@lru_cache(maxsize=64)
def _opened(options: CsvOptions, file: File) -> CsvFile:
    return CsvFile(file, options)
