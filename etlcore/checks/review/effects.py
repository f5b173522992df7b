"""What a line of a routine can do to its package, and what that means for a delta."""

from enum import Enum
from typing import NamedTuple

from etlcore.definitions.parts import Path


class Effect(Enum):
    SORTS = (
        "This line sorts the package. The engine restores the order of the records afterwards, but not what "
        "is worked out from the sorted order, such as a running total or the first row of a key."
    )
    SORTS_FOR_GOOD = (
        "This line sorts the package, and because of ctx.keep_order() the engine does not restore the order. "
        "An older image of a key can then overwrite a newer one."
    )
    KEEPS_ORDER = (
        "ctx.keep_order() stops the engine from restoring the order of the records. In a delta, an older "
        "image of a key can then overwrite a newer one. Remove the call unless that is what you want."
    )
    DELETES = (
        "This line deletes records from the package, and the engine cannot bring them back. If it drops a "
        "deletion or one image of a change without the other, the target keeps old values. Select by key "
        "fields only, or keep such records and set their RECORDMODE."
    )
    CONDENSES = (
        "This line merges records of the package, which the engine cannot undo. Images and deletions of a "
        "key are lost or mixed, and the result depends on where packages are cut. Let the target aggregate."
    )
    CONDENSES_STATES = (
        "This line merges records of the package, so each delta reworks whole groups of the semantic key, "
        "or else all records. Let the target aggregate, or give the load the semantic key of such groups."
    )
    COPIES = (
        "This line copies records of the package. The engine keeps a copy beside its origin if it has that "
        "RECORD. It cannot make sure that the before image or deletion of a record gets the same copies."
    )
    COPIES_WHOLE = (
        "This line copies the package. The engine restores the order and the record modes of the copy, "
        "but only as long as it keeps the column RECORD."
    )
    JOINS = (
        "This line joins the package to other rows, which can drop or copy records. The engine restores the "
        "order, but cannot ensure that the before image or deletion of a record meets the same rows."
    )


class Finding(NamedTuple):
    path: Path
    line: int
    effect: Effect
