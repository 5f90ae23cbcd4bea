"""Excel workbooks."""

from __future__ import annotations

import datetime
import io
import posixpath
import re
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from xml.parsers import expat
from zipfile import ZipFile

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from fourstate.core.spelling import option
from fourstate.errors import UsageError
from fourstate.lists.formats import ListOptions
from fourstate.lists.headers import Record
from fourstate.lists.list_file import ListFile, excerpt
from fourstate.lists.source import MAX_LIST_BYTES, too_big
from fourstate.lists.table import read_table
from fourstate.lists.workbook_size import check_size

# A formula whose result is empty text has t="str".
_UNCALCULATED = rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f[^<>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'


def read_workbook(data: bytes, how: ListOptions) -> ListFile:
    notes: list[str] = []
    try:
        archive = ZipFile(io.BytesIO(data))
        if sum(member.file_size for member in archive.infolist()) > MAX_LIST_BYTES:
            raise too_big()
        paths = _sheet_paths(archive)

        def check_sheets(names: list[str]) -> None:
            check_size(archive, [paths[name] for name in names])

        chosen = _choose(CalamineWorkbook.from_filelike(io.BytesIO(data)), how.sheet, notes, check_sheets)
        if chosen is None:
            return ListFile([], [])
        _check_calculated(archive.read(paths[chosen.name]))
    except (UsageError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in the Rust reader is no Exception
        raise UsageError(
            f"cannot read this as an Excel workbook ({excerpt(str(error))}). "
            f"Save it again as .xlsx with no password, or give {option('format')} if it is text."
        ) from None
    tasks = read_table(_records(chosen, how.header_row or 1), how, notes)
    for (top, _), (bottom, _) in chosen.merged_cell_ranges or ():
        if bisect(tasks.lines, bottom + 1) - bisect(tasks.lines, top) > 1:
            raise UsageError(
                f"lines {top + 1} to {bottom + 1} share a merged cell, whose value only the first would get. "
                "Unmerge it and fill in each row."
            )
    return tasks


def _sheet_paths(archive: ZipFile) -> dict[str, str]:
    """Each sheet's member of the archive, by the sheet's name."""
    links = _elements(archive.read("xl/_rels/workbook.xml.rels"), "Relationship")
    targets = {link.get("Id"): link["Target"] for link in links}
    paths = {}
    for sheet in _elements(archive.read("xl/workbook.xml"), "sheet"):
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        paths[sheet["name"]] = posixpath.join("/xl", targets.get(link, ""))[1:]
    return paths


def _elements(xml: bytes, name: str) -> list[dict[str, str]]:
    """The attributes of each that has this name, in any namespace. ElementTree would take 2 ms to load."""
    found = []
    parser = expat.ParserCreate(namespace_separator="}")
    parser.StartElementHandler = lambda tag, attributes: found.append((tag, attributes))
    parser.Parse(xml, True)
    return [attributes for tag, attributes in found if tag.rpartition("}")[2] == name]


def _check_calculated(sheet_xml: bytes) -> None:
    """Programs write formulas with no results, and calamine gives those as empty cells."""
    if b"</f>" in sheet_xml and (found := re.search(_UNCALCULATED, sheet_xml)):
        raise UsageError(
            f"cell {found[1].decode()} has a formula that was never calculated. "
            "Open the workbook in a spreadsheet program and save it."
        )


def _choose(
    book: CalamineWorkbook, wanted: str | None, notes: list[str], check_sheets: Callable[[list[str]], None]
) -> CalamineSheet | None:
    """`check_sheets` is given the sheets' names before any is loaded."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if wanted is not None:
        by_number = {str(number): name for number, name in enumerate(names, 1)}
        name = (by_number | {name.casefold(): name for name in names}).get(wanted.casefold())
        if name is None:
            raise UsageError(f"there is no sheet {wanted!r}. The sheets are {', '.join(map(repr, names))}.")
        check_sheets([name])
        return book.get_sheet_by_name(name, load_merged_cells=True)
    hidden = [sheet.name for sheet in sheets if sheet.visible != SheetVisibleEnum.Visible]
    notes += [f"skipped the hidden sheet {name!r}" for name in hidden]
    visible = [name for name in names if name not in hidden]
    check_sheets(visible)
    shown = (book.get_sheet_by_name(name, load_merged_cells=True) for name in visible)
    used = [sheet for sheet in shown if any(_records(sheet, 1))]
    if len(used) > 1:
        choices = ", ".join(repr(sheet.name) for sheet in used)
        raise UsageError(f"several sheets hold data: {choices}. Choose one with {option('sheet')}.")
    return used[0] if used else None


def _records(sheet: CalamineSheet, first: int) -> Iterator[Record]:
    if sheet.start is None:
        return
    margin = [""] * sheet.start[1]
    rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
    for number, values in enumerate(rows, 1):
        cells = [value if isinstance(value, str) else _text(value) for value in values]
        if number >= first and "".join(cells).strip():
            yield number, margin + cells


def _text(value: object) -> str:
    match value:
        case bool():
            return "true" if value else "false"
        case float():
            # Excel shows 15 digits, so 0.1 + 0.2 is 0.3; a whole number keeps all that it has.
            exact = value.is_integer() and abs(value) <= 2**53
            return str(int(value)) if exact else f"{Decimal(f'{value:.15g}'):f}"
        case datetime.datetime() if value.time() == datetime.time():
            return str(value.date())
        case datetime.timedelta():
            minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
            sign = "-" if value.days < 0 else ""
            return f"{sign}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        case CellError():
            return value.value
    return str(value)
