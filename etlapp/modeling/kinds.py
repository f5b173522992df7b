"""What each kind of object is called in a sentence."""

from etlcore.definitions.flow import Reference

_NOUNS = {
    "conversions": "conversion routine",
    "infoobjects": "InfoObject",
    "infosources": "InfoSource",
    "libraries": "library",
}


def noun(kind: str) -> str:
    return _NOUNS.get(kind, kind.removesuffix("s"))


def describe(reference: Reference) -> str:
    return f'{noun(reference.kind)} "{reference.name}"'
