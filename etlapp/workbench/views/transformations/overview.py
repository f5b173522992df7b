"""What a transformation's page shows around its panel."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.urls import reverse

from etlapp.loads.outdated.activations import with_forecast
from etlapp.modeling.models.routines import RoutineCode
from etlapp.modeling.transformations.editing import Workbench
from etlapp.ui.links import page_of
from etlapp.ui.problems import shown
from etlapp.workbench.forms.rules.calls import DATE_PATTERNS, TIME_PATTERNS
from etlapp.workbench.views.transformations.rule_table import rule_rows
from etlcore.definitions.flow import Reference
from etlcore.errors import Problem
from etlcore.transform.proposals import matched_without_rule

Kind = RoutineCode.Kind

BUTTONS = {
    "rules": "Propose rules",
    "currency": "Apply currency conversion",
    "conversion": "Apply conversion routines",
    "meaning": "Apply meaningful values",
    "date_format": "Apply date format",
    "time_format": "Apply time format",
}
_PATTERNS = {"date_format": DATE_PATTERNS, "time_format": TIME_PATTERNS}


@dataclass(frozen=True)
class RoutineButton:
    kind: str
    label: str
    url: str
    language: str  # Empty if there is no such routine.
    is_possible: bool


def routine_buttons(name: str, languages: Mapping[str, str]) -> list[RoutineButton]:
    """The start, end and expert routine, and then the global part."""
    return [
        RoutineButton(
            kind,
            str(kind.label),
            reverse("routines:routine", args=[name, kind]),
            languages.get(kind, ""),
            is_possible=kind not in (Kind.START, Kind.END) or Kind.EXPERT not in languages,
        )
        for kind in (Kind.START, Kind.END, Kind.EXPERT, Kind.GLOBAL_PART)
    ]


def overview(bench: Workbench, group: str, problems: list[Problem]) -> dict[str, Any]:
    reference = bench.definition.reference
    routines = {kind: routine for kind in Kind.values if (routine := getattr(bench.spec, kind))}
    languages = {
        kind: "SQL" if getattr(routine, "sql", None) else "Python" for kind, routine in routines.items()
    }
    loads = [name for name, load in bench.active.loads.items() if bench.name in load.transformation]
    target = bench.active.find_structure(bench.spec.target)
    return {
        "bench": bench,
        "definition": bench.definition,
        "group": group,
        "groups": [(name, page_of(reference, group=name)) for name in ("", *bench.spec.rule_groups)],
        "routines": routine_buttons(bench.name, languages),
        "loads": [(name, page_of(Reference("loads", name))) for name in loads],
        "target_url": page_of(target) if target else "",
        "buttons": [(key, label, _PATTERNS.get(key)) for key, label in BUTTONS.items()],
        "problems": shown(with_forecast(problems, bench.changes), reference),
        "key_changes": bench.key_changes(),
        "aggregations": bench.aggregations().items(),
        "unfilled": matched_without_rule(bench.flow, bench.name),
        "rows": [] if bench.spec.expert_routine else list(rule_rows(bench, group, problems)),
    }
