"""Reads and converts a file as a request does, for tests to look at."""

from dataclasses import dataclass
from unittest import mock

import pyarrow as pa

from etlcore.definitions.flow import Flow
from etlcore.fields import FILE, LINE, RECORD
from etlcore.messages import MessageLog
from etlcore.sources.files.formats.text import blocks
from etlcore.sources.files.records import read_source
from etlcore.staging.typing import cast_staged


@dataclass
class Loaded:
    rows: list[tuple]
    lines: list[int]
    files: list[str]
    rejected: dict[int, str]  # By line.
    log: MessageLog

    def said(self, message_type="I"):
        return " ".join(message.text for message in self.log.kept if message.kind.type == message_type)

    @property
    def values(self):
        return [value for (value,) in self.rows]


def flow_with(path, fields, **settings):
    return Flow(sources={"items": {"type": "file", "path": str(path), "fields": fields, **settings}})


def read(path, fields, log=None, **settings):
    flow = flow_with(path, fields, **settings)
    return read_source(flow.sources["items"], flow.structure("items"), log or MessageLog())


def load(path, fields, block=blocks.BLOCK_BYTES, **settings):
    """With a `block` of a few bytes, every line meets a block boundary."""
    log = MessageLog()
    with mock.patch.object(blocks, "BLOCK_BYTES", block):
        tables = list(read(path, fields, log, **settings))
    if not tables:
        return Loaded([], [], [], {}, log)
    staged = pa.concat_tables(tables)
    converted = cast_staged(staged, flow_with(path, fields, **settings).structure("items"), log)
    lines, files = staged[LINE].to_pylist(), staged[FILE].to_pylist()
    records = converted[RECORD].to_pylist()
    assert sorted([*records, *log.rejections]) == list(range(1, staged.num_rows + 1))
    return Loaded(
        [tuple(row[name] for name in fields) for row in converted.to_pylist()],
        [lines[record - 1] for record in records],
        [files[record - 1] for record in records],
        {lines[record - 1]: message.text for record, message in log.rejections.items()},
        log,
    )


def appending(fields):
    """A flow whose load `l` adds a file's records to the store `s`."""
    types = {name: spec if isinstance(spec, str) else spec["type"] for name, spec in fields.items()}
    return {
        "sources": {"items": {"type": "file", "fields": fields}},
        "stores": {"s": {"type": "append", "fields": types}},
        "transformations": {"t": {"source": "items", "target": "s", "rules": {n: n for n in fields}}},
        "loads": {"l": {"transformation": "t"}},
    }
