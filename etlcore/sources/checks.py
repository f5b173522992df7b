"""Checks a source's settings."""

from etlcore.definitions.flow import Flow
from etlcore.errors import Problem


def check_source(flow: Flow, name: str) -> list[Problem]:
    encoding = flow.sources[name].encoding
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        return [Problem(("sources", name, "encoding"), f'"{encoding}" is no known encoding.')]
    return []
