"""What becomes of a deleted object when another gets its name."""

from etlapp.modeling.locking import needs_locked_catalog
from etlapp.modeling.models import Definition
from etlapp.modeling.models.definitions import MAX_NAME_LENGTH
from etlcore.definitions.flow import Reference


@needs_locked_catalog
def definition_for(reference: Reference, builtin: bool = False) -> Definition:
    """The object of that name, made if need be.

    A new load starts anew, without the pointer, keys and requests of a deleted one. Other objects continue
    their namesake's history: what it has read or written lies outside Loadlight, and is still there.
    """
    named = Definition.objects.filter(**reference._asdict())
    if reference.kind == "loads":
        for deleted in named.filter(active=None, has_draft=False, versions__number=1):
            move_aside(deleted)
    return named.get_or_create(**reference._asdict(), defaults={"builtin": builtin})[0]


@needs_locked_catalog
def move_aside(deleted: Definition) -> str:
    """It keeps its history under the name that this gives, which no other object has."""
    suffix = f"__deleted_{deleted.pk}"
    name = deleted.name[: MAX_NAME_LENGTH - len(suffix)] + suffix
    Definition.objects.filter(pk=deleted.pk).update(name=name)
    return name
