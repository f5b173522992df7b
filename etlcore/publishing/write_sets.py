"""The sets of written fields of rows from several requests, under one numbering."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from etlcore.definitions.transformations import Aggregation
from etlcore.fields import POSITION, RECORD, RECORDMODE, WRITES, Structure
from etlcore.storage.duckdb_connection import literal, quote, sql_type
from etlcore.storage.files import Storage
from etlcore.stores.layout import PART, ROW
from etlcore.stores.selects import for_each_file, read_files, select_fields
from etlcore.stores.state import Output, ResultFile
from etlcore.transform.writes import Writes


class WriteSets:
    """It only grows, so a number that SQL already holds stays valid."""

    def __init__(self, target: Structure, first: Iterable[Mapping[str, Aggregation]] = ()) -> None:
        self._target = target
        self.listed: list[Writes] = [self._present(each) for each in first]

    def number(self, writes: Mapping[str, Aggregation]) -> int:
        if (present := self._present(writes)) not in self.listed:
            self.listed.append(present)
        return self.listed.index(present)

    def renumbered(self, own: Iterable[Mapping[str, Aggregation]], column: str) -> str:
        """SQL for the number here of the entry of `own` that the column points to."""
        return f"({[self.number(each) for each in own] or [0]}::INTEGER[])[{column} + 1]"

    def fields(self, *ways: str) -> list[str]:
        """Those outside the key that any set writes in one of these ways."""
        found = {name for writes in self.listed for name, how in writes.items() if how in ways}
        return [name for name in self._target.names if name in found and name not in self._target.key]

    def those_with(self, name: str, way: str) -> str:
        """SQL for whether a row writes the field in this way."""
        numbers = [number for number, writes in enumerate(self.listed) if writes.get(name) == way]
        return f"list_contains({numbers}::INTEGER[], {WRITES})"

    def removes_row(self) -> str:
        """SQL for whether a record deletes the row that has its key."""
        summing = [number for number, writes in enumerate(self.listed) if "sum" in writes.values()]
        return f"({RECORDMODE} = 'D' OR {RECORDMODE} = 'R' AND NOT list_contains({summing}::INT[], {WRITES}))"

    def _present(self, writes: Mapping[str, Aggregation]) -> Writes:
        return {field.name: how for name, how in writes.items() if (field := self._target.find(name))}


def select_outputs(
    storage: Storage, target: Structure, outputs: Sequence[Output], sets: WriteSets, number: str
) -> str:
    """Fields, RECORDMODE, WRITES, RECORD, POSITION, PART and ROW. The column `number` has the request."""
    alike: dict[tuple, list[tuple[ResultFile, int, int]]] = defaultdict(list)
    files = ((output, file) for output in outputs for file in output.files)
    for index, (output, file) in enumerate(files):
        writes = sets.renumbered(output.writes, f"file.{WRITES}" if file.writes else "0")
        alike[tuple(file.fields.items()), writes].append((file, output.request, index))

    def select(writes: str, entries: list[tuple[ResultFile, int, int]]) -> str:
        own, requests, indexes = zip(*entries, strict=True)
        return f"""
            SELECT {select_fields(own[0].fields, target)}, {RECORDMODE}, {writes} AS {WRITES},
                {RECORD}::BIGINT AS {RECORD}, {POSITION}, {for_each_file(indexes)} AS {PART},
                file.file_row_number AS {ROW}, {for_each_file(requests)} AS {number}
            FROM {read_files(storage, own)}"""

    if not alike:
        numbers = ", ".join(f"0::BIGINT AS {name}" for name in (RECORD, POSITION, PART, ROW, number))
        return f"SELECT {select_fields({}, target)}, '' AS {RECORDMODE}, 0 AS {WRITES}, {numbers} WHERE false"
    return " UNION ALL ".join(select(writes, entries) for (_, writes), entries in alike.items())


def with_values(target: Structure, values: Mapping[str, str]) -> str:
    """SQL for the target's fields, of which some get these expressions."""
    return ", ".join(
        f"CAST({values[field.name]} AS {sql_type(field.type)}) AS {quote(field.name)}"
        if field.name in values
        else quote(field.name)
        for field in target
    )


def negations(names: Iterable[str]) -> dict[str, str]:
    """Subtracting gives no negative zero."""
    return {name: f"0 - {quote(name)}" for name in names}


def negated_twins(names: Iterable[str], unsigned: Collection[str], own: str, twin: str) -> dict[str, str]:
    """The `twin`'s values negated. An `unsigned` one stays where the reversal's `own` row has the same."""
    is_same = {name: f"{own}.{quote(name)} = {twin}.{quote(name)}" for name in unsigned}
    return {
        name: f"if({is_same.get(name, 'false')}, {twin}.{quote(name)}, 0 - {twin}.{quote(name)})"
        for name in names
    }


def blanks(target: Structure) -> dict[str, str]:
    """The empty value of each field outside the key."""
    return {
        field.name: "NULL" if field.type.empty is None else literal(field.type.empty)
        for field in target
        if field.name not in target.key
    }
