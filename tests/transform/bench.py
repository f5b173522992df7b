"""Runs small tables through a real PackageRunner."""

import csv
import tempfile
from contextlib import closing
from dataclasses import asdict
from datetime import date
from pathlib import Path

import pyarrow as pa
import yaml

from etlcore.checks.flow import check_flow
from etlcore.columns import counting
from etlcore.definitions.flow import Flow
from etlcore.fields import POSITION
from etlcore.formulas.reference.tables import REFERENCE_FLOW
from etlcore.messages import MessageLog
from etlcore.sources.files.records import read_source
from etlcore.transform.package import PackageRunner


def flow_of(text):
    return REFERENCE_FLOW.overlaid(Flow.model_validate(yaml.load(text, yaml.BaseLoader)))


def plan_of(source, target, key=("id",), store="standard", load=None, record_mode="", **transformation):
    """The load `load` from the file `file` into the store `target`."""
    content = {
        "sources": {"file": {"type": "file", "fields": source, "record_mode": record_mode}},
        "stores": {"target": {"type": store, "key": key, "fields": target}},
        "transformations": {"t": {"source": "file", "target": "target", **transformation}},
        "loads": {"load": {"transformation": "t", **(load or {})}},
    }
    return REFERENCE_FLOW.overlaid(Flow.model_validate(content))


def stage(plan, rows, first_position=1):
    """The rows as the file reader gives them. The first is on line 2."""
    structure = plan.structure("file")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, quoting=csv.QUOTE_ALL).writerows([structure.names, *rows])
        staged = pa.concat_tables(read_source(plan.sources["file"], structure, MessageLog(), [path]))
    return staged.append_column(POSITION, counting(staged.num_rows, first_position))


def runner_for(plan):
    assert [problem for problem in check_flow(plan) if not problem.is_warning] == []
    return closing(PackageRunner(plan, "load", {}, request=7, today=date(2024, 6, 1)))


def run(plan, rows, first_position=1):
    with runner_for(plan) as runner:
        return runner.run(stage(plan, rows, first_position), datapakid=1)


def table(outcome, *names):
    assert outcome.status == "done", outcome.log.kept
    return list(zip(*(outcome.rows[name].to_pylist() for name in names), strict=True))


def counts(outcome):
    """Those that are not zero."""
    return {name: count for name, count in asdict(outcome.counts).items() if count}


def errors(outcome):
    return [message for message in outcome.log.kept if message.kind.type == "E"]


def routine(kind, *lines):
    parameter = "source_fields" if kind == "rule" else "rows"
    return f"def {kind}({parameter}, ctx):\n" + "".join(f"    {line}\n" for line in lines)
