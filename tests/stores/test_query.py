import io
from decimal import Decimal

import pyarrow as pa
import pytest

from etlcore.errors import LoadlightError
from etlcore.stores.csv_output import write_csv
from etlcore.stores.query import run_query
from tests.stores.shelf import Shelf, tuples
from tests.support.installation import PROGRAM, Installation


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = Shelf(tmp_path_factory.mktemp("store"), {"id": "numc(2)", "amount": "dec(18,2)"}, ["id"])
    store.load(("01", Decimal("9007199254740993.01")), ("02", 7))
    store.load(("02", Decimal("0.01")))
    return store


def as_csv(sql):
    output = io.StringIO()
    with run_query(sql, {}) as reader:
        write_csv(reader, output)
    return output.getvalue()


def test_sums_are_exact_and_the_change_log_sums_to_the_active_table(store):
    total = Decimal("9007199254740993.02")
    assert store.query("SELECT sum(amount), (SELECT sum(amount) FROM S__CHANGES) FROM s;") == [(total, total)]


def test_an_empty_store_has_its_columns(tmp_path):
    store = Shelf(tmp_path, {"id": "text", "n": "int"}, ["id"], "cube")
    assert store.query("SELECT id, n FROM s UNION ALL SELECT RECORDMODE, SEQUENCE FROM s__changes") == []


def test_stores_can_be_listed_and_joined_to_other_tables(store):
    assert store.query("SHOW TABLES") == [("s",), ("s__changes",)]
    tables = {"my errors": pa.table({"id": ["02"]})}
    with run_query('SELECT amount FROM s JOIN "my errors" USING (id)', {"s": store.reader}, tables) as rows:
        assert tuples([rows.read_all()]) == [(Decimal("0.01"),)]


@pytest.mark.parametrize("kind", ["standard", "append", "cube"])
def test_any_names_and_folders_will_do(tmp_path, kind):
    texts = ['a "b"; --', "it's.ü", ".x", "file", "stored", "parts", "filename", "file_index", "request"]
    fields = dict.fromkeys(texts, "text") | {"Sequence": "int", "File_Row_Number": "int"}
    store = Shelf(tmp_path / "it's [1]*" / "file=x", fields, texts, kind, name='my "store"')
    store.load((*"abcdefghi", 10, 20), (*"jklmnopqr", 1, 2))
    store.load((*"abcdefghi", 30, 40))
    rows = store.query(
        'SELECT COLUMNS(lambda c: c NOT IN (\'RECORDMODE\', \'REQUEST_\')) FROM "my ""store"""'
    )
    assert sorted(rows) == store.rows()
    assert rows[0][:9] in (tuple("abcdefghi"), tuple("jklmnopqr"))
    log = store.query('SELECT SEQUENCE_, "Sequence" FROM "my ""store""__changes" ORDER BY 1')
    assert (log[0], log[-1]) == ((1, 10), (len(log), 30))
    assert store.reader.read(["file_index"], pa.table({".x": ["l"]})).to_pydict() == {"file_index": ["q"]}


@pytest.mark.parametrize(
    ("sql", "text"),
    [
        ("DELETE FROM s", "can only read"),
        ("SET enable_external_access = true", "can only read"),
        ("COPY s TO '{other}'", "can only read"),
        ("SELECT 1; SELECT 2", "has 2"),
        ("", "has 0"),
        ("FROM read_text('{other}')", "no files"),
        ("FROM glob('{folder}/*')", "no files"),
        ("FROM '{other}'", "no files"),
        ("FROM enable_profiling(format = 'query_tree', save_location = '{own}')", "can only read"),
        ("FROM enable_logging(storage = 'file', storage_path = '{own}')", "can only read"),
        ("FROM query('FROM enable_' || 'logging()')", "can only read"),
        ("PIVOT s ON id USING sum(amount)", "must list its columns"),
        ("SELEKT 1", "syntax error"),
        ("FROM s__change", 'Did you mean "s__changes"'),
        ("SELECT amuont FROM s", "amount"),
        ("SELECT if(range < 900000, 1, error('late')) FROM range(1000000)", "late"),
    ],
)
def test_a_query_that_is_wrong_or_does_more_than_read_is_refused(store, tmp_path, sql, text):
    other, own = tmp_path / "other.csv", store.storage.root / store.state.parts[0].path
    other.write_text("a\n1\n")
    content = own.read_bytes()
    with pytest.raises(LoadlightError, match=text):
        store.query(sql.format(other=other, own=own, folder=tmp_path))
    assert (other.read_text(), own.read_bytes()) == ("a\n1\n", content)


def test_a_query_cannot_take_more_memory_than_its_limit():
    sql = "SELECT list(range) FROM range(50000000)"
    with pytest.raises(LoadlightError, match="more than 50 MB"), run_query(sql, {}, memory_mb=50) as reader:
        reader.read_all()


def test_csv_has_iso_dates_decimals_with_their_scale_and_empty_nulls():
    values = {
        "DATE '2024-03-02'": "2024-03-02",
        "1.5::DECIMAL(9,3)": "1.500",
        "0::DECIMAL(18,9)": "0.000000000",
        "NULL": "",
        "NULL::DATE": "",
        "'010'": "010",
        "'a,\"b\"'": '"a,""b"""',
        "TIMESTAMPTZ '2024-03-02 10:00:00+02'": "2024-03-02T08:00:00Z",
        "sum(9007199254740993)": "9007199254740993",
        "true": "true",
        "[1, 2]": '"[1, 2]"',
        "INTERVAL 90 SECOND": "P0M0DT90S",
        "TIME '10:11:12'": "10:11:12",
        "1 / 0": "inf",
    }
    text = as_csv("SELECT " + ", ".join(f"{sql} AS c" for sql in values))
    assert text.splitlines()[1] == ",".join(values.values())


def test_csv_has_a_header_without_rows_and_no_blank_lines():
    assert as_csv('SELECT 1 AS "a,b", 2 AS c WHERE false') == '"a,b",c\n'
    assert as_csv("SELECT NULL AS a") == 'a\n""\n'


def test_reading_can_match_rows_by_any_fields(store):
    def ids(**matching):
        return store.reader.read(["ID"], pa.table(matching))["id"].to_pylist()

    assert ids(id=["2", "2", "too long", "1"]) == ["01", "02"]
    assert ids(amount=[Decimal("0.01"), Decimal(7)]) == ["02"]
    assert ids(id=["03"]) == ids(id=pa.array([], pa.string())) == []
    with pytest.raises(LoadlightError, match='Did you mean "amount"'):
        ids(amuont=[1])


def test_a_query_takes_and_prints_any_letter_in_an_ascii_locale(tmp_path):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    loadlight = Installation(tmp_path, PROGRAM, **ascii_only)
    assert loadlight.query("SELECT upper('Łódź'), chr(246)") == [("ŁÓDŹ", "ö")]
