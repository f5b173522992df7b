"""ZIP archives."""

import gzip
import io
import zipfile
import zlib
from decimal import Decimal

import inflate64
import pytest
import xlsxwriter

from etlcore.messages import MessageError, MessageLog
from etlcore.sources.files.formats.archives import directory
from etlcore.sources.files.proposing.preview import preview
from tests.sources.files.archives import restated, zipped
from tests.sources.files.loading import flow_with, load, read

FIELDS = {"doc": "char(4)", "name": "text", "net": "dec(9,2)"}
JAN, FEB = "doc,name,net\n01,Ann,1.50\n", "net;doc;name\n1.002,50;02;Bob\n"
ROWS = [("01", "Ann", Decimal("1.50")), ("02", "Bob", Decimal("1002.50"))]


def workbook(*rows):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([list(FIELDS), *rows]):
            sheet.write_row(number, 0, row)
    return file.getvalue()


@pytest.fixture
def archive(tmp_path):
    def write(content, name="in.zip"):
        (tmp_path / name).write_bytes(zipped(content) if isinstance(content, dict) else content)
        return tmp_path / name

    return write


def refusal(path, **settings):
    with pytest.raises(MessageError) as raised:
        load(path, FIELDS, **settings)
    return raised.value.message


def test_members_of_any_format_are_read_in_name_order_each_in_its_own_notation(archive):
    members = {
        "m10.xlsx": workbook(["10", "Cy", 3.25]),
        "m9.csv.gz": gzip.compress(FEB.encode()),
        "m11.zip": zipped({"sub\\late.txt": "doc\tname\tnet\n11\tDi\t4\n"}),
        "m1.csv": JAN,
    }
    loaded = load(archive(members), FIELDS)
    assert loaded.rows == [*ROWS, ("10", "Cy", Decimal("3.25")), ("11", "Di", 4)]
    names = ["m1.csv", "m9.csv.gz", "m10.xlsx", "m11.zip/sub/late.txt"]
    assert (loaded.files, loaded.lines) == ([f"in.zip/{name}" for name in names], [2] * 4)


def test_what_lacks_the_columns_is_passed_over_and_named(archive):
    others = {
        "README.txt": "The columns are\ndoc,name,net\nand so on",
        "cover.pdf": "%PDF-1.4",
        "banks.csv": "bic,name\nX,Y\n",
        "uwagi.txt": "Zażółć gęślą jaźń, proszę księgować".encode("cp1250"),
        "manifest.json": '{\n "rows": 1\n}',
        "_SUCCESS": "",
    }
    loaded = load(archive({"x/": "", "x/jan.csv": JAN, "__MACOSX/x/._jan.csv": "\0\5"} | others), FIELDS)
    assert (loaded.rows, loaded.said("W")) == (ROWS[:1], "")
    assert [name for name in others if name not in loaded.said()] == []


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("feb.csv", "doc,name,netto\n02,Bob,2\n", 'The column "net" is missing'),
        ("feb.csv", "02,Bob,2\n03,Cy,3\n", "is missing"),
        ("part2.csv", "Beleg,Wer,Netto\n02,Bob,2\n", "is missing"),
        ("feb.xlsx", "", "is empty"),
        ("feb.7z", b"7z\xbc\xaf\x27\x1c", "neither ZIP nor gzip"),
        ("License fees.txt", "doc,name\n02,Bob\n", "is missing"),
        ("feb.xlsx", workbook(["02", "Bob", 2])[:-200], "damaged or cut short"),
        ("feb.csv.gz", gzip.compress(FEB.encode())[:-9], "damaged or cut short"),
        ("feb.zip", zipped({"feb.csv": FEB})[:-30], "damaged or cut short"),
    ],
    ids=range(9),
)
def test_a_member_that_may_hold_records_is_never_passed_over(archive, name, content, cause):
    text = refusal(archive({"part1.csv": JAN, name: content})).text
    assert text.startswith(f"in.zip/{name}: ")
    assert cause in text


@pytest.mark.parametrize(
    ("other", "patterns"),
    [
        ({"xl/jan.xlsx": workbook(["01", "Ann", 1.5])}, ["*.csv", "*.xlsx"]),
        ({"jan_v2.csv": JAN}, ["jan_v*.csv"]),
    ],
    ids=["format", "version"],
)
def test_the_same_data_twice_asks_for_the_member(archive, other, patterns):
    path = archive({"jan.csv": JAN} | other)
    assert [remedy.value for remedy in refusal(path).remedies] == patterns
    assert [load(path, FIELDS, member=pattern).rows for pattern in patterns] == [ROWS[:1]] * len(patterns)


@pytest.mark.parametrize("member", ["", "*.csv"])
@pytest.mark.parametrize("nothing", ["", "\r\n"])
def test_an_empty_member_beside_a_full_one_needs_no_remedy(archive, nothing, member):
    loaded = load(archive({"de.csv": JAN, "fr.csv": nothing}), FIELDS, member=member)
    assert (loaded.rows, loaded.said("W"), "empty: fr.csv" in loaded.said()) == (ROWS[:1], "", True)
    assert "empty" in refusal(archive({"de.csv": "", "fr.csv": ""}), member=member).text


@pytest.mark.parametrize(
    ("name", "is_held"), [("de_2.csv", True), ("germany.csv", True), ("rates.csv", False)]
)
def test_a_member_that_was_read_the_last_time_is_missed(archive, name, is_held):
    log = MessageLog()
    log.earlier_habits = [load(archive({"uk_1.csv": JAN, "de_1.csv": JAN}), FIELDS).log.habits]
    other = "Beleg;Wer;Netto;Waehrung\n02;Bob;2,50;EUR\n" if is_held else "from,to\nEUR,USD\n"
    list(read(archive({"uk_2.csv": JAN, name: other}), FIELDS, log))
    assert [message.kind.number for message in log.kept if message.kind.type == "W"] == [108] * is_held


def test_a_pattern_names_the_members(archive):
    path = archive({"2026/Jan [1].CSV": JAN, "2026/feb.csv": FEB, "old/feb.csv": JAN})
    assert load(path, FIELDS, member="2026/*.csv").rows == ROWS
    assert load(path, FIELDS, member="jan [1].csv").rows == ROWS[:1]
    assert 'No file matches "*.txt" among 2026/Jan [1].CSV' in refusal(path, member="*.txt").text


def test_without_a_header_only_one_kind_of_file_is_read(archive):
    members = {"1.csv": "01,Ann,1.50\n", "readme.txt": "a,b,3\n"}
    assert load(archive(members), FIELDS, header=False).rows == ROWS[:1]
    assert '"member"' in refusal(archive(members | {"log.txt": "a,b,3\n"}), header=False).text


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA, "Deflate64"])
def test_other_methods(archive, method):
    text = ("doc,name,net\n" + "".join(f"{n % 7},{'x' * 500},{n}\n" for n in range(5000))).encode()
    if method == "Deflate64":
        packer = inflate64.Deflater()
        stored = zipped({"a.csv": packer.deflate(text) + packer.flush()}, zipfile.ZIP_STORED)
        packed = restated(stored, method=9, size=len(text), checksum=zlib.crc32(text))
    else:
        packed = zipped({"a.csv": text}, method)
    assert [row[2] for row in load(archive(packed), FIELDS).rows] == list(range(5000))


@pytest.mark.parametrize("encoding", ["cp437", "utf-8"])
def test_a_name_that_is_not_marked_as_utf8(archive, encoding):
    name = "März.csv".encode(encoding)
    packed = zipped({"x" * len(name): JAN}).replace(b"x" * len(name), name)
    assert load(archive(packed), FIELDS, member="märz*").files == ["in.zip/März.csv"]


ONE = zipped({"a.csv": JAN}, zipfile.ZIP_STORED)
TWO = zipped({"a.csv": JAN, "b.csv": FEB}, zipfile.ZIP_STORED)
_COMMENT = TWO.index(b"PK\x01\x02") + 32
FAULTY = {
    "has a password": restated(ONE, flags=1),
    "packed with PPMd": restated(ONE, method=98),
    "a.csv: The file is damaged": ONE.replace(b"1.50", b"7.50"),
    "b.csv: The file is damaged": TWO.replace(b"net;doc;name", b"abc;def;ghij"),
    "length or checksum": restated(
        zipped({"a.csv": JAN * 9}), size=len(JAN), checksum=zlib.crc32(JAN.encode())
    ),
    "directory is missing": TWO[:-25],
    "directory is incomplete": TWO[:_COMMENT] + b"\x7f" + TWO[_COMMENT + 1 :],
    "2 files named a.csv": TWO.replace(b"b.csv", b"a.csv"),
    "300 times its size": restated(ONE, size=2**30),
    "deeper than the limit": zipped({"a.zip": zipped({"b.zip": zipped({"c.zip": ONE})})}),
    "archive is empty": zipped({}),
    "no data file, only a.pdf": zipped({"a.pdf": "%PDF-"}),
    "None of a.csv, b.txt has the columns": zipped({"a.csv": "x,y\n1,2\n", "b.txt": "Hello"}),
    "a Word or PowerPoint": zipped({"[Content_Types].xml": "", "word/document.xml": ""}),
    "neither ZIP nor gzip": b"7z\xbc\xaf\x27\x1c",
}


@pytest.mark.parametrize("cause", FAULTY)
def test_a_faulty_archive_is_refused_with_its_cause(archive, cause):
    assert cause in refusal(archive(FAULTY[cause])).text


def test_the_limits_hold_for_all_members_together(archive, monkeypatch):
    monkeypatch.setattr("etlcore.sources.files.source_file.ALWAYS_UNPACKED_BYTES", 300_000)
    bomb = gzip.compress(JAN.encode() + b"\n" * 200_000)
    assert load(archive({"1.csv.gz": bomb}), FIELDS).rows == ROWS[:1]
    assert "times its size" in refusal(archive({f"{n}.csv.gz": bomb for n in range(3)})).text
    monkeypatch.setattr(directory, "MAX_MEMBERS", 3)
    assert "limit of 3 files" in refusal(archive({"a.zip": TWO, "b.zip": TWO})).text


def test_a_workbook_stays_a_workbook_under_any_name(archive):
    assert load(archive(workbook(["01", "Ann", 1.5])), FIELDS).files == ["in.zip"]


def test_the_preview_shows_all_members_that_are_like_the_largest(archive):
    path = archive(
        {"1.csv": JAN, "2.csv": JAN + "02,Bob,2\n", "info.txt": "Dear all, " * 50, "k.csv": "a\n1\n"}
    )
    seen = preview(flow_with(path, FIELDS).sources["items"], path, MessageLog())
    assert (list(seen.fields), seen.rows["doc"].to_pylist()) == (list(FIELDS), ["01", "01", "02"])


@pytest.mark.parametrize(
    ("content", "is_held"),
    [
        ("Beleg;Wer;Netto\n02;Jörg;2,50\n".encode("cp1252"), True),
        ('[{"importe": 2, "nombre": "Bob", "asiento": "02"}]', True),
        ("id,who,city\n7,Bob,Ulm\n", False),
        ("id,since,rate\n7,2024-01-02,1.5\n", False),
        ("file,rows,bytes\nlondon.csv,1,25\n", False),
    ],
    ids=range(5),
)
def test_a_member_with_other_headers_holds_if_its_values_are_alike(archive, content, is_held):
    path = archive({"london.csv": JAN, "other.txt": content})
    loaded = load(path, FIELDS)
    assert ("other.txt" in loaded.said("W")) == is_held
    patterns = [each.value for message in loaded.log.kept for each in message.remedies]
    assert [load(path, FIELDS, member=each).said("W") for each in patterns] == [""] * is_held
