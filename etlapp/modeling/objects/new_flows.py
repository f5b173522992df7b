"""From a source to a load that can run, in one step."""

from collections.abc import Sequence
from typing import Any

from etlapp.modeling.activation import Activation, activate_flow
from etlapp.modeling.kinds import describe
from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.models import Definition
from etlcore.definitions.flow import STRUCTURE_KINDS, Flow, Reference
from etlcore.definitions.loads import Load
from etlcore.definitions.sources import Source
from etlcore.definitions.targets import Store
from etlcore.definitions.transformations import Rule, Transformation
from etlcore.errors import LoadlightError
from etlcore.formulas.language.syntax import written_name

MAX_NAME_LENGTH = 80  # Leaves room for what is put before and after it.


def whole_flow(name: str, source: Source, key: Sequence[str], on_error: Any = "fail") -> Flow:
    """Each field goes as it is into a store of this name: by its key, or appended if there is none."""
    fields = {
        field: spec.outside_a_file().model_copy(update={"column": "", "round": False})
        for field, spec in source.fields.items()
    }
    rules = {field: Rule(formula=written_name(field)) for field in fields}
    return Flow(
        sources={f"{name}_source": source},
        stores={name: Store(type="standard" if key else "append", key=tuple(key), fields=fields)},
        transformations={f"to_{name}": Transformation(source=f"{name}_source", target=name, rules=rules)},
        loads={f"load_{name}": Load(transformation=(f"to_{name}",), on_error=on_error)},
    )


def free_name(wanted: str, source: Source) -> str:
    names = (f"{wanted}_{number}" if number > 1 else wanted for number in range(1, 1000))
    return next((name for name in names if not _in_the_way(whole_flow(name, source, ()))), wanted)


def create(flow: Flow, user: str) -> Activation:
    """Activates all of its objects or none, and replaces none that there is."""
    with locked_catalog():
        if taken := _in_the_way(flow):
            raise LoadlightError(f"The name is taken by the {describe(taken)}. Choose another.")
        return activate_flow(flow, user)


def _in_the_way(flow: Flow) -> Reference | None:
    for kind, name in flow.references():
        kinds = STRUCTURE_KINDS if kind in STRUCTURE_KINDS else (kind,)
        for rival in Definition.objects.filter(kind__in=kinds, name__iexact=name):
            # A deleted store comes back with the data that it had.
            if rival.active_id or rival.has_draft or rival.holds_data:
                return rival.reference
    return None
