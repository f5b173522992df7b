"""The places in a transformation that hold code."""

from dataclasses import dataclass

from etlapp.modeling.models.routines import RoutineCode
from etlapp.modeling.transformations.editing import Workbench
from etlcore.definitions.transformations import Routine, Rule
from etlcore.errors import LoadlightError

# What is saved along with the code of that kind.
_SETTINGS = {"end_routine": "end_routine_fields", "expert_routine": "expert_aggregation"}


@dataclass(frozen=True)
class RoutineSlot:
    kind: str  # A RoutineCode.Kind, or "rule" for the field routine of that group and field.
    group: str = ""
    field: str = ""

    @property
    def title(self) -> str:
        return f"Field routine for {self.field}" if self.kind == "rule" else RoutineCode.Kind(self.kind).label

    def routine(self, bench: Workbench) -> Routine | None:
        if self.kind == "rule":
            found = getattr(bench.rule(self.group, self.field), "routine", None)
        else:
            found = getattr(bench.spec, self.kind)
        return Routine(python=found) if found and isinstance(found, str) else found or None

    def inherited(self, bench: Workbench) -> Routine | None:
        """The shared field routine, from which a group without a rule of its own starts."""
        is_shared = self.kind == "rule" and not bench.rule(self.group, self.field)
        return RoutineSlot("rule", "", self.field).routine(bench) if is_shared else None

    def paths(self, bench: Workbench) -> list[tuple[str, ...]]:
        """Where a flow file has the code, and then the settings that go with it."""
        if self.kind == "rule":
            return [bench.rule_path(self.group, self.field)]
        return [(*bench.definition.reference, key) for key in (self.kind, _SETTINGS.get(self.kind)) if key]

    def as_text(self, bench: Workbench) -> str:
        """All that a save here overwrites, in a form whose difference a person can read."""
        if (routine := self.routine(bench)) is None:
            other_rule = bench.rule(self.group, self.field) if self.kind == "rule" else None
            return str(other_rule.content()) if other_rule else ""
        key = _SETTINGS.get(self.kind, "")
        setting = bench.spec.content().get(key)
        return (routine.python or routine.sql or "") + (f"\n{key}: {setting}" if setting else "")

    def require_possible(self, bench: Workbench) -> None:
        bench.require_group(self.group)
        if self.kind == "expert_routine" and not bench.spec.expert_routine:
            raise LoadlightError("There is no expert routine. Create it on the transformation's page.")
        if self.kind not in ("expert_routine", "global_part") and bench.spec.expert_routine:
            raise LoadlightError("The expert routine takes the place of all other routines. Delete it first.")

    def filled(self, bench: Workbench, routine: Routine) -> Workbench:
        self.require_possible(bench)
        if self.kind == "rule":
            aggregation = getattr(bench.rule_in_force(self.group, self.field), "aggregation", None)
            return bench.with_rule(
                self.group, self.field, Rule(routine=routine.python, aggregation=aggregation)
            )
        return bench.with_settings(**{self.kind: routine.python if self.kind == "global_part" else routine})

    def emptied(self, bench: Workbench) -> Workbench:
        if self.routine(bench) is None:
            return bench
        if self.kind == "rule":
            return bench.with_rule(self.group, self.field, None)
        return bench.without_routine(self.kind)
