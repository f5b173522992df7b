"""The ledger job's files and their variants, each with the figures that a correct load must give."""

import csv
import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from etlapp.admin.demo import make_ledger
from etlapp.admin.demo.make_ledger import Item

Figures = dict[str, dict[str, Any]]


class Input(NamedTuple):
    path: Path
    expected: Figures | None  # Of the store, once it is loaded.


@dataclass(frozen=True)
class Ledger:
    """Files are made when they are first needed, and found again by a later run on the same folder."""

    root: Path
    rows: int

    @property
    def folder(self) -> Path:
        folder = self.root / str(self.rows)
        if not (folder / "expected.json").exists():
            make_ledger.write(folder, self.rows, seed=1)
        return folder

    def file(self, load: str) -> Input:
        expected = json.loads((self.folder / "expected.json").read_text())
        return Input(self.folder / f"{load}.csv", expected[f"after_{load}"])

    def delta_into(self, larger: "Ledger") -> Input:
        """A larger ledger starts with the same items, so this delta moves its figures by as much."""
        start, before, after = (
            each.expected or {} for each in (larger.file("initial"), self.file("initial"), self.file("delta"))
        )
        expected = {
            part: {
                key: type(value)(Decimal(value) + Decimal(after[part][key]) - Decimal(before[part][key]))
                for key, value in figures.items()
            }
            for part, figures in start.items()
        }
        return Input(self.file("delta").path, expected)

    def delta_in_parts(self, count: int) -> list[Input]:
        """Each part has documents from all over the store, and a key's changes stay together."""
        paths = [self.folder / f"delta-{number}-of-{count}.csv" for number in range(count)]
        with ExitStack() as files:
            writers = [csv.writer(files.enter_context(_created(path, "utf-8"))) for path in paths]
            for writer in writers:
                writer.writerow(Item._fields)
            for item in self._items("delta"):
                writers[int(item.BELNR) % count].writerow(item)
        return [*(Input(path, None) for path in paths[:-1]), Input(paths[-1], self.file("delta").expected)]

    def with_bad_amounts(self) -> Input:
        """Every hundredth amount is no number, and no two are alike."""
        path, figures_path = self.folder / "bad.csv", self.folder / "bad.json"
        figures = make_ledger.Figures()

        def spoiled() -> Iterator[Item]:
            for number, item in enumerate(self._items("initial"), 1):
                if number % 100:
                    figures.add(item)
                yield item if number % 100 else item._replace(WRBTR=f"{item.WRBTR}x")

        if not figures_path.exists():
            _write(path, spoiled(), "utf-8", ",")
            figures_path.write_text(json.dumps(figures.as_json()))
        return Input(path, json.loads(figures_path.read_text()))

    def as_saved_in_europe(self) -> Input:
        path = self.folder / "european.csv"
        if not path.exists():
            items = (item._replace(WRBTR=item.WRBTR.replace(".", ",")) for item in self._items("initial"))
            _write(path, items, "cp1252", ";")
        return Input(path, self.file("initial").expected)

    def _items(self, load: str) -> Iterator[Item]:
        with self.file(load).path.open(newline="", encoding="utf-8") as file:
            next(file)
            yield from map(Item._make, csv.reader(file))


def _write(path: Path, items: Iterable[Item], encoding: str, delimiter: str) -> None:
    with _created(path.with_suffix(".new"), encoding) as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(Item._fields)
        writer.writerows(items)
    path.with_suffix(".new").rename(path)


def _created(path: Path, encoding: str) -> Any:
    return path.open("w", newline="", encoding=encoding)
