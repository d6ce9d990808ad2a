"""Zip archives, workbooks and Parquet files, as the text tables that they hold."""

import csv
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from datetime import timedelta
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, NamedTuple

from edgecast.files.notes import Notes
from edgecast.files.options import FileOptions
from edgecast.text import listed

ZIP, XLS, PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"


class Part(NamedTuple):
    path: Path
    name: str
    encoding: str | None = None  # of a table that was written here


def copied(source: IO[bytes], copies: ExitStack) -> Path:
    copy = copies.enter_context(NamedTemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(source, copy)
    copy.flush()
    return Path(copy.name)


def unpack(path: Path, name: str, options: FileOptions, copies: ExitStack, inner: bool = False) -> list[Part]:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == PARQUET:
        return [_written(_parquet_rows(path, name), name, copies)]
    if magic == XLS:
        return _sheets(path, name, options, copies)
    if magic != ZIP:
        return [Part(path, name)]
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.namelist()
            if {"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(members):
                return _sheets(path, name, options, copies)
            if inner:
                raise Notes(name).error("this is an archive inside an archive; unpack the outer one")
            members = [m for m in members if not m.endswith("/") and not Path(m).name.startswith(".")]
            parts = []
            for member in _chosen(members, name, options):
                with archive.open(member) as source:
                    parts += unpack(copied(source, copies), f"{name}/{member}", options, copies, inner=True)
            return parts
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise Notes(name).error(f"the zip data is damaged, cut short or encrypted ({error})") from error


def _chosen(parts: Sequence[str], name: str, options: FileOptions) -> list[str]:
    if not parts:
        raise Notes(name).error("the file is empty")
    chosen = [part for part in parts if any(p == part or fnmatchcase(part, p) for p in options.parts)]
    if chosen or len(parts) == 1:
        return chosen or list(parts)
    patterns = dict.fromkeys([*(f"*{Path(part).suffix}" for part in parts), *parts])
    raise Notes(name).question(
        f"this holds {listed(parts, 25)}; name those to read with --part",
        *({"parts": (*options.parts, pattern)} for pattern in patterns),
    )


def _sheets(path: Path, name: str, options: FileOptions, copies: ExitStack) -> list[Part]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            filled = [
                title
                for title in book.sheet_names
                if book.get_sheet_by_name(title, load_merged_cells=False).height
            ]
            return [
                _written(
                    book.get_sheet_by_name(title, load_merged_cells=False).to_python(skip_empty_area=False),
                    f"{name}/{title}" if len(filled) > 1 else name,
                    copies,
                )
                for title in _chosen(filled, name, options)
            ]
    except CalamineError as error:
        raise Notes(name).error(f"the workbook cannot be read ({error})") from error


def _parquet_rows(path: Path, name: str) -> Iterator[Sequence[object]]:
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(path) as file:
            yield file.schema_arrow.names
            for batch in file.iter_batches(4096):
                yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)
    except (ArrowException, OSError, ValueError) as error:
        raise Notes(name).error(f"the Parquet data cannot be read ({error})") from error


def _written(rows: Iterable[Sequence[object]], name: str, copies: ExitStack) -> Part:
    copy = copies.enter_context(NamedTemporaryFile("w", encoding="utf-8", newline=""))  # noqa: SIM115
    csv.writer(copy).writerows(map(_text, row) for row in rows)
    copy.flush()
    return Part(Path(copy.name), name, "utf-8")


def _text(cell: object) -> str:
    if isinstance(cell, float):  # an id stays 7001, and 1.234 cannot pass for a thousand
        return str(int(cell)) if cell.is_integer() else f"{cell:.4f}" if round(cell, 3) == cell else str(cell)
    if isinstance(cell, timedelta):  # a travel time, or the 24:00 that ends a day
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return "" if cell is None else " ".join(str(cell).split())
