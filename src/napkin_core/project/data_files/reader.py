"""The one way into a data file, for loads and for fixtures alike."""

from collections.abc import Callable
from pathlib import Path

from napkin_core.common.files import missing_file, shown
from napkin_core.common.yaml.document import Seq
from napkin_core.diagnostics import InputError, Place, listing
from napkin_core.project.data_files.csv import read_csv
from napkin_core.project.data_files.objects import listed_rows, read_json, read_ndjson, read_yaml
from napkin_core.project.data_files.parquet import read_parquet
from napkin_core.project.data_files.tables import DataTable, Names
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.types.columns import Shape

__all__ = ["READERS", "DataTable", "inline_rows", "read_rows", "reader_of"]

Reader = Callable[[Path, Names], DataTable]
READERS: dict[str, Reader] = {
    ".csv": read_csv,
    ".tsv": read_csv,
    ".json": read_json,
    ".ndjson": read_ndjson,
    ".jsonl": read_ndjson,
    ".yaml": read_yaml,
    ".yml": read_yaml,
    ".parquet": read_parquet,
}


def read_rows(
    path: Path, shape: Shape, dialect: Dialect, wanted_at: Place, is_sparse: bool = False
) -> DataTable:
    return reader_of(path, wanted_at)(path, Names(shape, dialect, is_sparse))


def inline_rows(rows: Seq, shape: Shape, dialect: Dialect) -> DataTable:
    return listed_rows(rows, Names(shape, dialect, is_sparse=True))


def reader_of(path: Path, wanted_at: Place) -> Reader:
    try:
        path.open("rb").close()
    except FileNotFoundError:
        raise missing_file(path, wanted_at) from None
    except OSError as error:
        message = f"cannot read {shown(path)}: {error.strerror}"
        raise InputError.at(wanted_at, "unreadable-file", message) from None
    if path.suffix.lower() not in READERS:
        message = f"{shown(path)} is not a kind of file that napkin reads"
        raise InputError.at(wanted_at, "bad-data-file", message, f"it reads {listing(READERS)}")
    return READERS[path.suffix.lower()]
