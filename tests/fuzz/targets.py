"""What is fuzzed. Each target makes an input from a Random, and hands an input to Loadlight."""

import base64
import gzip
import io
import re
import zipfile
import zlib
from datetime import date
from decimal import Decimal
from functools import cache
from pathlib import Path

import inflate64
import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter

from etlapp.admin import demo
from etlapp.modeling.flowfiles.applying import FlowFile, decoded
from etlapp.modeling.flowfiles.nodes import UnreadableError
from etlcore.checks.flow import check_flow
from etlcore.formulas.catalog import FUNCTIONS
from etlcore.formulas.reference.tables import REFERENCE_FLOW
from etlcore.messages import MessageLog
from etlcore.sources.files.proposing.preview import preview
from tests.formulas.bench import Bench
from tests.fuzz.mutation import TOKENS, mutated
from tests.sources.files import markup
from tests.sources.files.archives import restated, zipped
from tests.sources.files.loading import flow_with, load

COLUMNS = {"a": ("dec(15,2)", ["1.50", ""]), "t": ("text", ["x", ""]), "d": ("date", ["2024-02-29", ""])}
FIELDS = {"id": "int", "name": "char(10)", "amount": "dec(15,2)", "day": "date"}
TEXTS = [
    b'id,name,amount,day\n1,"a, ""b""",1.50,2024-01-31\n2,"x\ny",-2,\n',
    "Report\r\n\r\nid;name;amount;day\r\n1;Größe;1.234,50-;31.01.2024\r\n;;1.234,50-;\r\n".encode("cp1252"),
    "id\tname\tamount\tday\n1\tä\t(1,000.5)\t20240131\n".encode("utf-16"),
    b"----------\n|id|name|amount|day|\n|--------|\n| 1|a | 1,50 |31.01.2024|\n|* | | 1,50 | |\n----------\n",
    b'{"id": 1, "name": "a", "amount": 1.5, "day": "2024-01-31"}\n{"id": 2, "name": null, "x": [{}]}\n',
]
JSON = [
    b'[\n {"id": 1, "name": "\\u00e4", "amount": 1e1, "day": "2024-01-31"},\n {"id": 2, "x": [{}, "1,5"]}\n]',
    b'{"d": {"__next": "u", "results": [{"id": 1, "name": null, "amount": "1.5", "day": ""}]}, "errors": []}',
]
_TABLE = "<table><tr><th>id<th>name<th>amount<th>day<tr><td rowspan=2>1<td colspan=2>a<td><tr><td>b</table>"
_LINES = [[(2, "id"), (6, "name"), (12, "amount"), (20, "day")], [(2, "1   a"), (12, "1,50-")], [(0, "*")]]
MARKUP = [
    *(markup.ALV, markup.XML, markup.LIBREOFFICE, markup.BANK, _TABLE.encode() * 2),
    markup.sap_list([_LINES] * 2, cell_for_each_column=False),
    markup.single_file_page({"A": _TABLE}),
    markup.single_file_page({"A": _TABLE}, base64.encodebytes, "base64"),
]
ROW = (1, "a", Decimal("1.50"), date(2024, 1, 31))
VALUES = [*TOKENS, *b"[] {} [a,b] {a:b} true dec(99,99) char(0) int ledger".split()]


def make_formula(random):
    functions = FUNCTIONS.values() if isinstance(FUNCTIONS, dict) else FUNCTIONS
    examples = [function.example.encode() for function in functions]
    examples += [b"a * 1.19 / (a - 2)", b"IF(t = 'x' AND NOT a > 1, d + 1, d)", b"\"t\" & 'it''s'"] * 5
    example = random.choice(examples)
    if random.random() < 0.5:
        return mutated(random, example, examples)
    # Most damage ends in the parser. Another argument gets further.
    return _replaced(random, example, rb"'[^']*'|\b[\d.]+", [*examples, *b"a t d '' -1 0".split(), b"9" * 30])


def take_formula(data, folder):
    Bench().compile(data.decode(errors="replace"), **COLUMNS)


def make_flow(random):
    flows = [path.read_bytes() for path in sorted(Path(demo.__file__).parent.glob("*.yaml"))]
    flow = random.choice(flows)
    if random.random() < 0.5:
        return mutated(random, flow, flows)
    return _replaced(random, flow, rb"\w+", [*VALUES, *re.findall(rb"\w+", flow)[:200]])


def take_flow(data, folder):
    try:
        file = FlowFile.parse(decoded(data), folder)
    except UnreadableError:  # Its callers give this the file's name.
        return
    file.located([*file.objects.problems, *check_flow(REFERENCE_FLOW.overlaid(file.flow))])


def make_file(random):
    kind = random.random()
    if kind < 0.55:
        data = mutated(random, random.choice(TEXTS), TEXTS)
    elif kind < 0.7:
        data = _overwritten(random, _parquet())
    elif kind < 0.75:
        data = _overwritten(random, _workbook())
    else:
        data = _with_damaged_part(random, _workbook())
    if random.random() < 0.1:
        packed = gzip.compress(data, mtime=0)
        return random.choice([packed, mutated(random, packed)])
    return data


def make_json(random):
    return mutated(random, random.choice(JSON), JSON)


def make_markup(random):
    data = random.choice(MARKUP)
    if random.random() < 0.6:
        return mutated(random, data, MARKUP)
    return _replaced(random, data, rb'(?<=[">=])[\w.,-]+(?=["<> ])', TOKENS)


def make_archive(random):
    if random.random() < 0.15:
        text, packer = b"".join(TEXTS) * 3, inflate64.Deflater()
        packed = _overwritten(random, packer.deflate(text) + packer.flush())
        stored = zipped({"a.csv": packed}, zipfile.ZIP_STORED)
        return restated(stored, method=9, size=len(text), checksum=zlib.crc32(text))
    contents = [*TEXTS, *JSON, markup.ALV, gzip.compress(TEXTS[0], mtime=0), zipped({"b.csv": TEXTS[0]})]
    names = random.sample(["a1.csv", "a2.csv", "ä/b.txt", "c.zip", "d.json", "e.pdf"], random.randint(1, 3))
    members = {name: random.choice(contents) for name in names}
    if random.random() < 0.3:
        return zipped({name: mutated(random, content) for name, content in members.items()})
    methods = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
    return random.choice([_overwritten, mutated])(random, zipped(members, random.choice(methods)))


def take_file(data, folder):
    path = folder / "input"
    path.write_bytes(data)
    if len(data) % 4:
        load(path, FIELDS)
    else:
        preview(flow_with(path, FIELDS).sources["items"], path, MessageLog())


def _replaced(random, data, pattern, values):
    places = list(re.finditer(pattern, data))
    start, end = random.choice(places).span() if places else (0, 0)
    return data[:start] + random.choice(values) + data[end:]


def _overwritten(random, data):
    """Keeps the length, on which the offsets in a binary file depend."""
    changed = bytearray(data)
    for _ in range(random.randint(1, 3)):
        changed[random.randrange(len(data))] = random.randrange(256)
    return bytes(changed)


def _with_damaged_part(random, workbook):
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook)) as sound, zipfile.ZipFile(packed, "w") as archive:
        read = [name for name in sound.namelist() if name.startswith("xl/") and "theme" not in name]
        chosen = random.choice([*read, *["xl/worksheets/sheet1.xml"] * 4])
        for name in sound.namelist():
            part = sound.read(name)
            if name == chosen:
                ways = [mutated(random, part), _replaced(random, part, rb'(?<=[">])\w+(?=["<])', TOKENS)]
                part = random.choice(ways)
            archive.writestr(zipfile.ZipInfo(name), part)
    return packed.getvalue()


@cache
def _parquet():
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist([dict(zip(FIELDS, ROW, strict=True))] * 3), file, store_schema=False)
    return file.getvalue()


@cache
def _workbook():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, "default_date_format": "yyyy-mm-dd"}) as workbook:
        workbook.set_properties({"created": ROW[-1]})
        sheet = workbook.add_worksheet()
        for number, row in enumerate([list(FIELDS), ROW, ROW]):
            sheet.write_row(number, 0, row)
    return file.getvalue()


TARGETS = {
    "formula": (make_formula, take_formula),
    "flow": (make_flow, take_flow),
    "file": (make_file, take_file),
    "json": (make_json, take_file),
    "markup": (make_markup, take_file),
    "archive": (make_archive, take_file),
}
