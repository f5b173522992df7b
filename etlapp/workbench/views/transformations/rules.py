"""The panel in which one rule is edited beside the table."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect
from pydantic import TypeAdapter, ValidationError

from etlapp.modeling.conflicts import fingerprint, refuse_if_stale
from etlapp.modeling.flowfiles.exporting import as_yaml
from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.transformations.editing import Workbench
from etlapp.ui.editing.saving import Feedback, base_of, tell_saved
from etlapp.ui.finding import open_workbench
from etlapp.ui.links import page_of, with_query
from etlapp.ui.problems import shown, within
from etlapp.workbench.forms.rules.completions import function_groups
from etlapp.workbench.forms.rules.plain import COMMON, FieldRoutineForm, FormulaForm, RuleForm
from etlapp.workbench.forms.rules.rule_types import RULE_FORMS, form_showing
from etlapp.workbench.views.transformations.overview import overview
from etlcore.errors import LoadlightError, Problem
from etlcore.fields import Field

_KEPT = TypeAdapter(dict[str, dict[str, str]])


@dataclass
class Panel:
    bench: Workbench
    group: str
    field: str
    form: RuleForm | None  # None for a rule whose field the target has lost.
    feedback: Feedback
    is_unsaved: bool = False
    kept: str = ""  # What was typed for the other rule types, as JSON.

    types = [(key, form.label) for key, form in RULE_FORMS.items()]

    @classmethod
    def of(cls, bench: Workbench, group: str, name: str, problems: list[Problem]) -> "Panel":
        field = bench.target.find(name)
        form = form_showing(bench, field, bench.rule_in_force(group, name)) if field else None
        path = bench.rule_path(group, name)
        editors = {path: f"id_{form.key}"} if isinstance(form, FormulaForm | FieldRoutineForm) else {}
        own = shown(within(path, problems), bench.definition.reference, editors, here=path)
        own += shown(
            within(bench.field_path(name), problems), bench.definition.reference, here=bench.field_path(name)
        )
        return cls(bench, group, name, form, Feedback(fingerprint(_as_text(bench, group, name)), own))

    @property
    def has_rule(self) -> bool:
        return self.bench.rule(self.group, self.field) is not None

    @property
    def url(self) -> str:
        return with_query(
            reverse("workbench:rule", args=[self.bench.name]), group=self.group, field=self.field
        )

    @property
    def editor_url(self) -> str:
        editor = reverse("routines:routine", args=[self.bench.name, "rule"])
        return with_query(editor, group=self.group, field=self.field)

    @property
    def closed_url(self) -> str:
        return page_of(self.bench.definition.reference, group=self.group)

    @property
    def functions(self) -> dict[str, Any]:
        return function_groups(self.bench.flow) if isinstance(self.form, FormulaForm) else {}


def rule_panel(request: HttpRequest, name: str) -> HttpResponse:
    group, field = request.GET.get("group", ""), request.GET.get("field", "")
    if request.method == "POST" and "reshape" not in request.POST:
        return _save(request, name, group, field)
    bench = open_workbench(name)
    if request.method == "POST" and (target := bench.target.find(field)):
        form, kept = _reshaped(request, bench, target)
        feedback = Feedback(base_of(request))
        return _rendered(request, Panel(bench, group, field, form, feedback, is_unsaved=True, kept=kept))
    return _rendered(request, Panel.of(bench, group, field, bench.problems()))


def _rendered(request: HttpRequest, panel: Panel) -> HttpResponse:
    return render(
        request,
        "workbench/transformations/rule_panel.html",
        {"panel": panel, "bench": panel.bench, "group": panel.group},
    )


def posted_form(request: HttpRequest, bench: Workbench, field: Field) -> RuleForm:
    kind = RULE_FORMS.get(request.POST.get("shown_type", ""), FormulaForm)
    return kind(bench, field, request.POST.dict(), True)


def _reshaped(request: HttpRequest, bench: Workbench, field: Field) -> tuple[RuleForm, str]:
    """The form after a choice that changes its fields, and what is kept of the types that were left.

    Another type shows what was typed for it before, or else takes over what it can use.
    """
    posted = posted_form(request, bench, field)
    kind = RULE_FORMS.get(request.POST.get("type", ""), FormulaForm)
    values: dict[str, Any] = request.POST.dict()
    kept: dict[str, dict[str, str]] = {}
    with suppress(ValidationError):
        kept = _KEPT.validate_json(request.POST.get("kept", ""))
    if not isinstance(posted, kind):
        kept[posted.key] = {each.name: values.get(each.name, "") for each in posted.own_fields()}
        values = {name: values.get(name) for name in ("source", "on_miss", *COMMON)}
        values["formula"] = posted.rule().formula if posted.is_valid() else None
        values |= {name: text for name, text in kept.pop(kind.key, {}).items() if text}
    return kind(bench, field, values, False), _KEPT.dump_json(kept).decode()


def _save(request: HttpRequest, name: str, group: str, field: str) -> HttpResponse:
    feedback = Feedback(base_of(request))
    with locked_catalog():
        bench = open_workbench(name)
        target = bench.target.find(field)
        form = posted_form(request, bench, target) if target else None
        refused = Panel(
            bench, group, field, form, feedback, is_unsaved=True, kept=request.POST.get("kept", "")
        )
        if form and "remove" not in request.POST and not form.is_valid():
            return _rendered(request, refused)
        try:
            edited = (
                form.result(group)
                if form and "remove" not in request.POST
                else bench.with_rule(group, field, None)
            )
            saved, mine = (_as_text(each, group, field) for each in (bench, edited))
            refuse_if_stale(feedback.base, saved, mine, bench.definition.edited_by)
        except LoadlightError as error:
            feedback.refuse(error)
            return _rendered(request, refused)
        edited.save(request.user.get_username())
    if "then_edit" in request.POST:
        return tell_saved(HttpResponseClientRedirect(refused.editor_url))
    problems = edited.problems()
    panel = Panel.of(edited, group, field, problems)
    panel.feedback.is_saved = True
    return render(
        request,
        "workbench/transformations/rule_saved.html",
        overview(edited, group, problems) | {"panel": panel},
    )


def _as_text(bench: Workbench, group: str, name: str) -> str:
    rule, field = bench.rule(group, name), bench.target.find(name)
    return as_yaml({"rule": rule.content() if rule else "none", "type": str(field.type) if field else "none"})
