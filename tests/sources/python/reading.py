"""An extractor in its real process, without a request around it."""

import textwrap

from etlcore.definitions.flow import Flow
from etlcore.definitions.loads import Load
from etlcore.messages import MessageLog
from etlcore.sources.kinds import reader_for
from etlcore.sources.reading import Extraction
from etlcore.staging.cutting import cut_packages
from etlcore.staging.typing import cast_staged


def flow_of(code, fields, libraries=(), **settings):
    source = {"type": "python", "extractor": textwrap.dedent(code).lstrip("\n"), "fields": fields} | settings
    connections = {settings["connection"]: {"url": "sqlite:////unused"}} if "connection" in settings else {}
    return Flow.model_validate(
        {"sources": {"feed": source}, "libraries": dict(libraries), "connections": connections}
    )


class Reading:
    def __init__(self, flow, mode="full", load=(), **extraction):
        self.extraction = Extraction(
            flow, Load(transformation="any", **dict(load)), "feed", mode, **extraction
        )
        self.reader, self.log = reader_for(self.extraction), MessageLog()

    def batches(self):
        self.scope = self.reader.scope(self.log)
        return self.reader.read(self.scope.bounds, self.log)

    def rows(self):
        """The sound records as tuples."""
        structure = self.extraction.structure
        self.packages = list(cut_packages(self.batches(), self.extraction.load.package_size))
        typed = [
            cast_staged(package, structure, self.log).select(structure.names) for package in self.packages
        ]
        return [tuple(row.values()) for table in typed for row in table.to_pylist()]

    @property
    def texts(self):
        return [message.text for message in self.log.kept]
