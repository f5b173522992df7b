"""Builds the tables of a web page from its tags, which need not be closed."""

from collections.abc import Callable, Iterable
from typing import Any

from etlcore.sources.files.formats.grids.book import Merge
from etlcore.sources.files.formats.markup import sap_lists
from etlcore.sources.files.formats.markup.grid import Grid, Limits
from etlcore.sources.files.formats.markup.html_cells import BREAK, Cells, is_hidden, shown_text
from etlcore.sources.files.formats.markup.tags import Token

_GROUPS = {"thead", "tbody", "tfoot", "/thead", "/tbody", "/tfoot"}
_BLOCKS = {"br", "/p", "/div", "/li", "/h1", "/h2", "/h3", "/h4", "/h5", "/h6", "/caption"}
_VOID = {"br", "img", "input", "hr", "col", "meta", "link"}
_LONGEST_LABEL = 200


class Table:
    def __init__(self, limits: Limits, cells: Cells, depth: int, label: str) -> None:
        self.grid, self.depth = Grid(limits), depth
        self.label = label  # The last words before it, or its caption.
        self.has_th = self.is_sap_list = False
        self.texts: list[str] | None = None  # Of the open cell.
        self.size = 0  # Of those.
        self._limits, self._cells = limits, cells
        self._attributes = ""
        self._row: list[Any] | None = None
        self._codes: list[str] = []
        self._covered: dict[int, int] = {}  # By column, the last row of a cell above.
        self._group_start = 0  # Among the merges.
        self._pieces: list[tuple[int, int]] = []  # In an SAP list: where in the line, and which of the texts.
        self._line: list[sap_lists.Piece] = []
        self._starts: list[int] | None = None

    def start_row(self, attributes: str) -> None:
        self.end_row()
        self._row, self._codes, self._line = [], [], []
        if is_hidden(attributes):
            self.grid.hidden_rows.add(self.grid.height + 1)

    def start_cell(self, attributes: str) -> None:
        self.end_cell()
        if self._row is None:
            self.start_row("")
        self.texts, self.size, self._attributes = [], 0, attributes

    def start_piece(self, attributes: str) -> None:
        if self.texts is not None and (start := sap_lists.start_of(attributes)) is not None:
            self.is_sap_list = True
            self._pieces.append((start, len(self.texts)))

    def end_cell(self) -> None:
        if (texts := self.texts) is None or (row := self._row) is None:
            return
        value, traits = self._cells.read(self._attributes, "".join(texts))
        number, at, self.texts = self.grid.height + 1, len(row), None
        while self._covered.get(at, 0) >= number:
            at += 1
        self._limits.check_place(number, end := at + traits.columns)
        if traits.rows > 1 or (traits.columns > 1 and not traits.is_overflow):
            self._limits.count_merge(merge := Merge(number, at, number + traits.rows - 1, end - 1))
            self.grid.merges.append(merge)
            self._covered |= dict.fromkeys(range(at, end), merge.bottom) if traits.rows > 1 else {}
        padding = [""] * (end - len(row))
        row += padding
        self._codes += padding
        row[at], self._codes[at] = value, traits.code
        if self._pieces:
            ends = [*(index for _, index in self._pieces[1:]), len(texts)]
            self._line += ((start, texts[i:j]) for (start, i), j in zip(self._pieces, ends, strict=True))
            self._limits.check_place(number, len(self._line))
            self._pieces = []

    def end_row(self) -> None:
        self.end_cell()
        if (row := self._row) is None:
            return
        number, self._row = self.grid.height + 1, None
        if self._line:
            if self._starts is None:
                self._starts = sap_lists.column_starts(self._line, len(row))
            if self._starts:
                row, self._codes = sap_lists.cut(self._line, self._starts), []
                while self.grid.merges and self.grid.merges[-1].top == number:
                    self.grid.merges.pop()
            if sap_lists.is_total(row):
                self.grid.total_rows.add(number)
        self.grid.add(number, row, tuple(self._codes))

    def end_group(self) -> None:
        """No cell reaches beyond its table's head, body or foot."""
        self.end_row()
        merges, last = self.grid.merges, self.grid.height
        for index in range(self._group_start, len(merges)) if self._covered else ():
            merges[index] = merges[index]._replace(bottom=min(merges[index].bottom, last))
        self._covered, self._group_start = {}, len(merges)


class Page:
    """Hands over each table as it ends."""

    def __init__(self, limits: Limits, cells: Cells, on_table: Callable[[Table], None]) -> None:
        self.is_begun = self.is_ended = False  # By the tags around the whole page.
        self.open: list[Table] = []
        self._limits, self._cells, self._on_table = limits, cells, on_table
        self._words = ""  # Outside of cells.
        self._hiding, self._hidden_depth = "", 0

    def read(self, tokens: Iterable[Token]) -> None:
        for before, name, attributes in tokens:
            table = self.open[-1] if self.open else None
            if before and not self._hiding:
                self._add(table, before)
            if table is None or not self._shape(table, name, attributes):
                self._other(table, name, attributes)
        while self.is_ended and self.open:
            self._end_table()

    def _add(self, table: Table | None, written: str) -> None:
        if table is None or table.texts is None:
            if written == BREAK or not written.isspace():
                self._words = (self._words + written)[-_LONGEST_LABEL:]
        else:
            table.texts.append(written)
            table.size += len(written)
            self._limits.check_piece(table.size)

    def _shape(self, table: Table, name: str, attributes: str) -> bool:
        """Whether the tag is one of those that make a table."""
        if name in ("td", "th"):
            table.start_cell(attributes)
            table.has_th |= name == "th"
        elif name in ("/td", "/th"):
            table.end_cell()
        elif name == "tr":
            table.start_row(attributes)
        elif name == "/tr":
            table.end_row()
        elif name in _GROUPS:
            table.end_group()
        elif name == "/table":
            self._end_table()
        elif name == "/caption":
            table.label = self._take_label()
        else:
            return False
        self._hiding, self.is_ended = "", False
        return True

    def _other(self, table: Table | None, name: str, attributes: str) -> None:
        if name in ("table", "tr", "td", "th"):  # Rows outside any table are not lost.
            self._start_table(table, name, attributes)
        elif name in ("html", "body", "/html", "/body"):
            self.is_begun, self.is_ended = True, name.startswith("/")
        elif name == "style":
            self._cells.add_styles(attributes)
        elif self._hiding:
            self._hidden_depth += (name == self._hiding) - (name == f"/{self._hiding}")
            self._hiding = self._hiding if self._hidden_depth else ""
        elif name in _BLOCKS or name == "sup":  # A footnote's number is no further digit.
            self._add(table, BREAK if name != "sup" else " ")
        elif table and name == "nobr":
            table.start_piece(attributes)
        elif table and table.texts is not None and name not in _VOID and self._cells.hides(name, attributes):
            self._hiding, self._hidden_depth = name, 1

    def _start_table(self, outer: Table | None, name: str, attributes: str) -> None:
        if outer and outer.texts is None:  # Only a cell can hold a table.
            self._end_table()
        self._limits.check_depth(len(self.open) + 1, "tables")
        self._limits.count_cells(10)  # It takes the time of as many.
        self.open.append(table := Table(self._limits, self._cells, len(self.open), self._take_label()))
        self._hiding, self.is_ended = "", False
        if name != "table":
            self._shape(table, name, attributes)

    def _take_label(self) -> str:
        label, self._words = shown_text(self._words).rpartition("\n")[2], ""
        return label

    def _end_table(self) -> None:
        table = self.open.pop()
        table.end_group()
        if self.open and table.grid.height == 1:
            # One row inside a cell only lays out that cell, as a sign beside an amount.
            shown = " ".join(str(cell) for _, row in table.grid.rows() for cell in row)
            self._add(self.open[-1], f" {shown.replace('&', '&amp;')} ")
            if table.grid.width < 3 and not table.has_th:
                return
        self._on_table(table)
