"""What an object is called in a sentence."""

from etlcore.checks.names import NOUNS
from etlcore.definitions.flow import Reference


def noun(kind: str) -> str:
    return NOUNS[kind]


def describe(reference: Reference) -> str:
    return f'{noun(reference.kind)} "{reference.name}"'
