"""Checks a source's own settings, as its kind says."""

from etlcore.definitions.flow import Flow
from etlcore.errors import Problem


def check_source(flow: Flow, name: str) -> list[Problem]:
    source = flow.sources[name]
    return [Problem(("sources", name, *keys), text) for keys, text in source.kind.check(source)]
