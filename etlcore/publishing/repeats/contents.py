"""Recognising records that have been loaded before, whatever their file's name, order or format."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import as_text, quoted
from etlcore.columns import contiguous
from etlcore.definitions.flow import Flow
from etlcore.definitions.identity import column_of
from etlcore.fields import FILE, POSITION, Field, Structure
from etlcore.publishing.repeats.bookings import Booking
from etlcore.publishing.repeats.hash_files import HashFile, may_hold, select_hashes, write_hash_files
from etlcore.publishing.repeats.periods import has_period
from etlcore.sources.files.source_file import outer_names
from etlcore.staging.keys import columns_behind, key_texts
from etlcore.storage.duckdb_connection import Database, literal, little_memory
from etlcore.storage.files import Storage
from etlcore.transform.compiled import compile_load
from etlcore.transform.keys import copied_fields, key_source_fields

SAMPLE_SIZE = 128
_SAMPLE_ROWS = 4 * SAMPLE_SIZE  # Collecting a file's sample takes the memory of so many rows.
_MUCH = 0.3  # Records without a date may be equal by chance, but hardly so many of them.
_MOSTLY_DISTINCT = 0.5
_SUSPECT = 0.02  # Of a sample, where 15% are expected if much comes again in a file of half the size.
_ENOUGH = 1000  # Records, to tell what a field holds.
_NO_END = "9000"  # Later dates stand for "until further notice".
_HASH = "(md5_number(text) >> 65)::BIGINT"  # Unlike DuckDB's own, it stays the same in later versions.
_TEXTS = pa.schema(dict.fromkeys(("name", "text", "date"), pa.string()).items())


@dataclass(frozen=True)
class Content:
    """The records of one file, or of a source that is no file."""

    name: str
    records: int
    digest: str  # The sum of its records' hashes.
    # The lowest hashes. None where records recur so often that meeting them again means nothing.
    sample: Sequence[int] = ()
    hash_files: Sequence[HashFile] = ()


@dataclass(frozen=True)
class Match:
    earlier: Content
    name: str  # Of the present content.
    records: int  # That come again. An estimate if only a sample of the earlier ones is known.
    likeness: Literal["same", "partly", "as many", "corrected", "keys", "version"]


def compared_columns(source: Structure) -> list[str]:
    return sorted({column_of(field) for field in source})


def key_columns(source: Structure) -> list[str]:
    return sorted({column_of(source[name]) for name in source.key})


def describing_columns(plan: Flow, load: str) -> list[str]:
    """All but the amounts. A whole number is one only where the load sums it, as it may number a document."""
    booking = Booking(plan, load)
    sums = () if booking.appends else booking.added_fields
    summed = set(copied_fields(compile_load(plan, load), sums).values()) - set(key_source_fields(plan, load))
    describing = (field for field in booking.source if field.type.kind not in ("dec", "float"))
    return sorted({column_of(field) for field in describing if field.name not in summed})


def is_dated(fields: Iterable[Field]) -> bool:
    """Records with a date are hardly ever equal by chance."""
    return any(field.type.kind in ("date", "timestamp") for field in fields)


def names_period(storage: Storage, staged: Sequence[str], source: Structure, columns: Sequence[str]) -> bool:
    """Whether the records say in these columns which period they belong to."""
    if not staged or not (fields := [field for field in source if column_of(field) in columns]):
        return False
    rows = storage.read_arrow(staged[0], columns_behind(fields)).slice(0, _ENOUGH)
    return has_period({field.name: _cells(rows, field).to_pylist() for field in fields})


class Hashes:
    """A hash of each staged record, over some of the source's columns."""

    def __init__(
        self,
        database: Database,
        storage: Storage,
        staged: Iterable[str],
        records: int,
        source: Structure,
        columns: Sequence[str],
        has_period: bool = False,
        by_member: bool = False,
    ) -> None:
        """An archive is one file, as it is loaded and replaced as a whole, unless it is taken `by_member`."""
        self._records, self._by_member = records, by_member
        self._database, self._storage, self._columns = database, storage, columns
        self._dates = [column_of(each) for each in source if is_dated([each]) and column_of(each) in columns]
        # Then not even one record comes again by chance.
        self._is_telling = bool(self._dates) or list(columns) == key_columns(source)
        self._staged, self._source, self._has_period = list(staged), source, has_period
        with little_memory(database, records):
            self._make_table("hashes", self._staged, source)

    @cached_property
    def contents(self) -> list[Content]:
        sql = f"""
            SELECT name, sum(n), sum(h::HUGEINT * n)::TEXT, count(*), min(h, {SAMPLE_SIZE})
            FROM hashes GROUP BY name ORDER BY name"""
        [(files,)] = self._fetch("SELECT approx_count_distinct(name) FROM hashes")
        summed = self._fetch(sql, files * _SAMPLE_ROWS)
        return [
            Content(name, records, digest, sample if distinct >= _MOSTLY_DISTINCT * records else ())
            for name, records, digest, distinct, sample in summed
        ]

    def keep(self, stem: str) -> list[Content]:
        """The contents, with the files that let a later request count exactly what comes again."""
        telling = {content.digest: content.name for content in self.contents if content.sample}
        if not telling:
            return self.contents
        with little_memory(self._database, self._records):
            files = write_hash_files(self._database, self._storage, stem, telling, self._dates)
        return [replace(content, hash_files=files.get(content.digest, [])) for content in self.contents]

    def matches(self, earlier: Sequence[Content]) -> dict[int, Match]:
        """By their index, those that come again: whole, or in part, as in a corrected or continued file."""
        names = {content.digest: content.name for content in reversed(self.contents)}
        found = {
            each.digest: Match(each, names[each.digest], each.records, "same")
            for each in earlier
            if each.digest in names
        }
        rest = {each.digest: each for each in earlier if each.sample and each.digest not in found}
        for match in self._overlaps(rest):
            digest = match.earlier.digest
            records = match.records + (found[digest].records if digest in found else 0)
            found[digest] = replace(match, records=min(records, match.earlier.records))
        return {
            number: replace(found[each.digest], earlier=each)
            for number, each in enumerate(earlier)
            if each.digest in found
        }

    def copies(self) -> list[Match]:
        """The files that repeat an earlier one among these."""
        first = {content.digest: content for content in reversed(self.contents)}
        overlaps = self._shared("hashes", "hashes.name > earlier.name")
        found = {each.name: each for each, distinct in overlaps if self._is_no_chance(each, distinct)}
        for content in self.contents:
            if (before := first[content.digest]) is not content:
                found[content.name] = Match(before, content.name, content.records, "same")
        return list(found.values())

    def corrections(self, matches: Sequence[Match]) -> dict[int, Match]:
        """For hashes without the amounts: by their index, the matches that make up most of either side.

        A few such records may well be further postings. So may those that recur in one file anyway,
        unless each of several days has just as many again.
        """
        again = Counter[str]()
        for match in matches:
            again[match.name] += match.records
        distinct = {content.name for content in self.contents if content.sample}
        sql = "SELECT name FROM hashes GROUP BY name HAVING min(day) < max(day)"
        of_several_days = {name for (name,) in self._fetch(sql)}
        return {
            index: replace(match, likeness="corrected")
            for index, match in enumerate(matches)
            if (match.name in distinct or (match.likeness == "same" and match.name in of_several_days))
            and (2 * match.records > match.earlier.records or 2 * again[match.name] > self._sizes[match.name])
        }

    def shared_with(
        self, staged: Iterable[str], source: Structure, positions: Sequence[int] | None = None
    ) -> list[Match]:
        """Any record that comes again, for which it reads those earlier packages, or these records there."""
        self._make_table("others", staged, source, positions)
        return [match for match, _ in self._shared("others", "true")]

    def example(self, match: Match) -> str:
        """One of the records that come again, if it can tell which they are."""
        earlier, known = match.earlier, f"h IN (SELECT unnest({list(match.earlier.sample)}::BIGINT[]))"
        if earlier.hash_files:
            files = select_hashes(self._storage, earlier.hash_files)
            known = f"h IN (SELECT h {files} WHERE digest = {literal(earlier.digest)})"
        self._register_texts(self._staged, self._source)
        sql = f"""
            SELECT text FROM (SELECT text, {_HASH} AS h FROM texts WHERE name = {literal(match.name)})
            WHERE {"true" if match.likeness == "same" else known} LIMIT 1"""
        if not (found := self._database.sql(sql).fetchall()):
            return ""
        cells = dict(zip(self._columns, found[0][0].split("\x1f"), strict=False))
        fields = (field for field in self._source if cells.get(column_of(field)))
        return ", ".join(f"{field.name} {quoted(cells[column_of(field)])}" for field in fields)

    def _shared(self, table: str, condition: str) -> list[tuple[Match, int]]:
        """Each with its distinct records. Files that are mostly copies of their own records are left out."""
        sql = f"""
            WITH sizes AS (
                SELECT name, sum(n) AS records FROM {table} GROUP BY name
                HAVING count(*) >= {_MOSTLY_DISTINCT} * sum(n)
            ), earlier AS (
                SELECT h, min(name) AS name, arg_min(n, name) AS n
                FROM {table} SEMI JOIN sizes USING (name) GROUP BY h
            )
            SELECT earlier.name, sizes.records, hashes.name, sum(least(hashes.n, earlier.n)), count(*)
            FROM hashes JOIN earlier USING (h) JOIN sizes ON sizes.name = earlier.name
            WHERE {condition} GROUP BY ALL ORDER BY ALL"""
        return [
            (Match(Content(before, size, before), name, records, "partly"), distinct)
            for before, size, name, records, distinct in self._database.sql(sql).fetchall()
        ]

    def _overlaps(self, earlier: dict[str, Content]) -> Iterator[Match]:
        """`earlier` goes by digest."""
        if not (earlier and self.contents):
            return
        sampled = self._sampled(
            [each for each in earlier.values() if not (self._is_telling and each.hash_files)]
        )
        found = [
            (digest, name, min(self._sizes[name], round(met / len(before.sample) * before.records)), met)
            for digest, name, met in sampled
            if not (before := earlier[digest]).hash_files
        ]
        files = self._of_same_days(earlier) if self._is_telling else self._of_suspects(earlier, sampled)
        for digest, name, records, distinct in (*found, *self._counted(files)):
            # A file also holds the other contents of its request.
            if digest in earlier:
                match = Match(earlier[digest], name, records, "partly")
                if self._is_no_chance(match, distinct):
                    yield match

    def _sampled(self, earlier: Sequence[Content]) -> list[tuple[str, str, int]]:
        """An earlier digest, a present name, and how many of that sample come again there."""
        if not earlier:
            return []
        samples = {"digest": [each.digest for each in earlier], "sample": [each.sample for each in earlier]}
        self._database.register("samples", pa.table(samples))
        sql = """
            SELECT digest, name, count(*) FROM (SELECT digest, unnest(sample) AS h FROM samples)
            JOIN hashes USING (h) GROUP BY ALL ORDER BY ALL"""
        return self._fetch(sql)

    def _of_same_days(self, earlier: dict[str, Content]) -> list[HashFile]:
        days = [day for (day,) in self._fetch("SELECT DISTINCT day FROM hashes ORDER BY 1")]
        files = (file for content in earlier.values() for file in content.hash_files)
        return [file for file in files if may_hold(file, self._dates, days)]

    def _of_suspects(
        self, earlier: dict[str, Content], sampled: Iterable[tuple[str, str, int]]
    ) -> list[HashFile]:
        """Without a date only a large share counts, and that shows among the smaller file's lowest hashes."""
        suspects = {digest for digest, _, met in sampled if met >= _SUSPECT * len(earlier[digest].sample)}
        smallest = min(self._sizes.values())
        highest = max(max(content.sample, default=0) for content in self.contents)
        longer = (
            file for each in earlier.values() if each.records > 2 * smallest for file in each.hash_files
        )
        low = [file for file in longer if file["lowest"] <= highest]
        suspects |= {digest for digest, *_ in self._counted(low, f"h <= {highest}") if digest in earlier}
        return [file for digest in suspects for file in earlier[digest].hash_files]

    def _counted(self, files: Sequence[HashFile], condition: str = "true") -> list[tuple[str, str, int, int]]:
        """An earlier digest, a present name, the records that both have, and the distinct ones of those."""
        if not files:
            return []
        sql = f"""
            SELECT digest, name, sum(n), count(*) FROM (
                SELECT DISTINCT digest, name, h, least(hashes.n, earlier.n) AS n
                FROM ({select_hashes(self._storage, files)} WHERE {condition}) AS earlier
                JOIN hashes USING (h)
            ) GROUP BY ALL ORDER BY ALL"""
        return self._fetch(sql, sum({file["path"]: file["rows"] for file in files}.values()))

    def _fetch(self, sql: str, further_rows: int = 0) -> list[Any]:
        with little_memory(self._database, self._records + further_rows):
            return self._database.sql(sql).fetchall()

    def _is_no_chance(self, match: Match, distinct: int) -> bool:
        is_much = match.records >= _MUCH * min(match.earlier.records, self._sizes[match.name])
        is_single = distinct <= 1 and match.earlier.name != match.name and not self._has_period
        return self._is_telling or (is_much and not is_single)

    @cached_property
    def _sizes(self) -> dict[str, int]:
        return {content.name: content.records for content in self.contents}

    def _register_texts(
        self, staged: Iterable[str], source: Structure, positions: Sequence[int] | None = None
    ) -> None:
        by_column = {column_of(field): field for field in source}
        fields = [by_column[column] for column in self._columns]
        texts = _texts(self._storage, staged, fields, positions, as_text if self._by_member else outer_names)
        self._database.register("texts", pa.RecordBatchReader.from_batches(_TEXTS, texts))

    def _make_table(
        self, table: str, staged: Iterable[str], source: Structure, positions: Sequence[int] | None = None
    ) -> None:
        self._register_texts(staged, source, positions)
        hashed = f"""
            SELECT name, {_HASH} AS h, count(*) AS n,
                coalesce(TRY_CAST(TRY_CAST(date AS DATE) - DATE '1970-01-01' AS INTEGER), 0) AS day
            FROM texts GROUP BY ALL"""
        self._database.execute(f"CREATE OR REPLACE TEMP TABLE {table} AS {hashed}")


def _texts(
    storage: Storage,
    staged: Iterable[str],
    fields: Sequence[Field],
    positions: Sequence[int] | None,
    named: Callable[[pa.ChunkedArray], pa.Array],
) -> Iterator[pa.RecordBatch]:
    wanted = pa.array(positions or (), pa.int64())
    for path in staged:
        rows = storage.read_arrow(path, [*columns_behind(fields), FILE, POSITION])
        if positions is not None and not (rows := rows.filter(pc.is_in(rows[POSITION], wanted))).num_rows:
            continue
        nothing = pa.repeat("", rows.num_rows)
        names = named(rows[FILE]) if FILE in rows.column_names else nothing
        cells = [_cells(rows, field) for field in fields]
        texts = pc.binary_join_element_wise(*cells, "\x1f")
        # A record's latest date moves on from one delivery to the next, unlike a date of birth.
        dates = (_days(each) for field, each in zip(fields, cells, strict=True) if is_dated([field]))
        columns = names, texts, pc.max_element_wise(nothing, *dates)
        yield pa.RecordBatch.from_arrays(list(map(contiguous, columns)), schema=_TEXTS)


def _days(cells: pa.Array) -> pa.Array:
    return pc.if_else(pc.less(cells, _NO_END), pc.utf8_slice_codeunits(cells, 0, 10), "")


def _cells(rows: pa.Table, field: Field) -> pa.Array:
    """The same text for the same value, however the file writes it and however wide the field is."""
    if field.type.kind in ("char", "text"):
        texts = pc.utf8_trim_whitespace(as_text(rows[field.name]))
        is_led = pc.starts_with(texts, "0").true_count  # It may have been an int or a numc.
        return pc.replace_substring_regex(texts, "^0+([0-9]+)$", r"\1") if is_led else texts
    texts = key_texts(rows, [field])
    if field.type.kind == "timestamp":  # It may have been a date.
        return pc.replace_substring(texts, "T00:00:00Z", "")
    if field.type.kind == "numc":
        return pc.utf8_ltrim(texts, "0")
    if field.type.kind == "dec" and field.type.scale:
        return pc.utf8_rtrim(pc.utf8_rtrim(texts, "0"), ".")
    return texts
