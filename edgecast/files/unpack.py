"""Zip archives, workbooks and Parquet files, as the text tables that they hold."""

import csv
import shutil
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from datetime import timedelta
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

from edgecast.files.input_file import InputFile
from edgecast.files.options import FileOptions
from edgecast.text import listed

ZIP, XLS, PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"


def on_disk(path: Path, name: str | None, copies: ExitStack) -> InputFile:
    """The file, or a copy of a pipe: some files are read twice."""
    if path == Path("-"):
        return InputFile(_copied(sys.stdin.buffer, copies), name or "stdin")
    file = InputFile(path, name or str(path))
    if path.is_dir() or not path.exists():
        raise file.question("this is a folder; name the files in it" if path.is_dir() else "no such file")
    file.path = path if path.is_file() else _copied(copies.enter_context(path.open("rb")), copies)
    return file


def _copied(source: IO[bytes], copies: ExitStack) -> Path:
    copy = copies.enter_context(NamedTemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(source, copy)
    copy.flush()
    return Path(copy.name)


def unpack(file: InputFile, options: FileOptions, copies: ExitStack, depth: int = 0) -> Iterator[InputFile]:
    with file.path.open("rb") as raw:
        magic = raw.read(4)
    try:
        archive = copies.enter_context(zipfile.ZipFile(file.path)) if magic == ZIP else None
        members = archive.namelist() if archive else []
        if magic == PARQUET:
            yield _written(_parquet_rows(file), file.name, copies)
        elif magic == XLS or {"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(members):
            yield from _sheets(file, options, copies)
        elif not archive:
            yield InputFile(file.path, file.name, options.encoding)
        elif depth:
            raise file.error("this is an archive inside an archive; unpack the outer one")
        else:
            members = [m for m in members if not m.endswith("/") and not Path(m).name.startswith(".")]
            for member in _chosen(members, file, options):
                part = InputFile(_copied(archive.open(member), copies), f"{file.name}/{member}")
                yield from unpack(part, options, copies, depth + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise file.error(f"the zip data is damaged, cut short or encrypted ({error})") from error


def _chosen(parts: Sequence[str], file: InputFile, options: FileOptions) -> list[str]:
    if not parts:
        raise file.error("the file is empty")
    chosen = [part for part in parts if any(p == part or fnmatchcase(part, p) for p in options.parts)]
    if chosen or len(parts) == 1:
        return chosen or list(parts)
    patterns = dict.fromkeys([*(f"*{Path(part).suffix}" for part in parts), *parts])
    raise file.question(
        f"this holds {listed(parts, 25)}; name those to read with --part",
        *({"parts": (*options.parts, pattern)} for pattern in patterns),
    )


def _sheets(file: InputFile, options: FileOptions, copies: ExitStack) -> Iterator[InputFile]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with file.path.open("rb") as raw, CalamineWorkbook.from_filelike(raw) as book:
            sheet = partial(book.get_sheet_by_name, load_merged_cells=False)
            filled = [title for title in book.sheet_names if sheet(title).height]
            for title in _chosen(filled, file, options):
                name = f"{file.name}/{title}" if len(filled) > 1 else file.name
                yield _written(sheet(title).to_python(skip_empty_area=False), name, copies)
    except CalamineError as error:
        raise file.error(f"the workbook cannot be read ({error})") from error


def _parquet_rows(file: InputFile) -> Iterator[Sequence[object]]:
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(file.path) as data:
            yield data.schema_arrow.names
            for batch in data.iter_batches(4096):
                yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)
    except (ArrowException, OSError, ValueError) as error:
        raise file.error(f"the Parquet data cannot be read ({error})") from error


def _written(rows: Iterable[Sequence[object]], name: str, copies: ExitStack) -> InputFile:
    copy = copies.enter_context(NamedTemporaryFile("w", encoding="utf-8", newline=""))  # noqa: SIM115
    csv.writer(copy).writerows(map(_text, row) for row in rows)
    copy.flush()
    return InputFile(Path(copy.name), name)


def _text(cell: object) -> str:
    if isinstance(cell, float):  # an id stays 7001, and 1.234 cannot pass for a thousand
        return str(int(cell)) if cell.is_integer() else f"{cell:.4f}" if round(cell, 3) == cell else str(cell)
    if isinstance(cell, timedelta):  # a travel time, or the 24:00 that ends a day
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return "" if cell is None else " ".join(str(cell).split())
