"""The wizard's page for a file. Nothing is created but what a worker has tried on the file just so."""

from typing import Any

from django.http import QueryDict

from etlapp.loads.dryruns.source_check.starting import ProposeSource
from etlapp.loads.models import BackgroundTask
from etlapp.modeling.catalog import active_flow
from etlapp.modeling.objects.file_flows import Answers, flow_for
from etlapp.workbench.forms.sources.file_settings import FileSettingsForm
from etlapp.workbench.forms.sources.new_flow import FileReviewForm, MarksForm
from etlcore.checks.structures import check_written_fields
from etlcore.definitions.fields import FieldSpec
from etlcore.definitions.flow import Flow, Reference
from etlcore.sources.checks import check_source
from etlcore.sources.files.proposing.edits import column_of
from etlcore.sources.files.spec import FileSource

_CREATING = ("create", "only_source")
_NAME = "the file"


class FileReview:
    def __init__(self, task: BackgroundTask, data: QueryDict | None) -> None:
        self._task, self._data, self._flow = task, data, active_flow()
        self._result: dict[str, Any] = task.result or {}
        self._arguments = ProposeSource.of(task)
        self._source, self._answers = (
            FileSource.model_validate(self._arguments.source),
            self._arguments.answers,
        )
        self._settings = FileSettingsForm(data, initial=dict(self._source), prefix="file")
        self._boundaries = (self._result.get("marks") or {}).get("boundaries", [])
        self._marks = MarksForm(data, initial={"boundaries": ",".join(map(str, self._boundaries))})
        self._offers = _numbered_offers(self._result)
        self.form = None
        if "proposed" in self._result:
            self.form = FileReviewForm(data, self._flow, self._source, self._result, self._answers)

    def step(self) -> ProposeSource | Flow | None:
        """The arguments of the next reading, the flow to create, or None to show the page."""
        forms = [each for each in (self._settings, self._marks, self.form) if each]
        if not self._data or self._task.is_open or not all([each.is_valid() for each in forms]):  # noqa: C419
            return None
        fields = self.form.cleaned_data["field_table"].fields if self.form else {}
        typed = self._source.model_copy(update=self._settings.cleaned_settings() | {"fields": fields})
        if not self._is_sound(typed):
            return None
        if self.form:  # For whoever comes back to this page.
            self._answers = self.form.answers(fields)
            self._note(answers=self._answers)
        offer = self._offers.get(self._data.get("offer", ""))
        source, answers = self._with_offer(typed, offer["changes"]) if offer else typed, self._answers
        if self.form:
            answers = self.form.answers(source.fields)
        if "boundaries" in self._data and self._marks.cleaned_data["boundaries"] != self._boundaries:
            answers = answers.model_copy(update={"boundaries": self._marks.cleaned_data["boundaries"]})
        bare = source.model_copy(update={"fields": {}})
        reading = ProposeSource(source=bare, answers=answers)
        button = next((name for name in _CREATING if name in self._data), None)
        if (
            not (button and self.form)
            or bare != self._source
            or answers.boundaries != self._answers.boundaries
        ):
            return reading
        return self._creation(self.form, source, answers, button, reading)

    def context(self) -> dict[str, Any]:
        result, questions = self._result, self._result.get("questions", [])
        key_fault = result.get("key_fault") if result.get("key") == [*self._answers.key] else ""
        # A person has asked to create it, and the file was read once more for that. Once is enough.
        button = self._arguments.then if result and not self._data else None
        if button:
            self._note(then=None)
        is_clear = not (questions or key_fault or (result.get("rejected") and not self._answers.on_error))
        return {
            "task": self._task,
            "result": result,
            "title": self._source.path.rpartition("/")[2],
            "form": self.form,
            "settings": self._settings,
            "marks": self._marks,
            "key_fault": key_fault,
            "presses": button if is_clear else None,
        }

    def _creation(
        self, form: FileReviewForm, source: FileSource, answers: Answers, button: str, reading: ProposeSource
    ) -> ProposeSource | Flow | None:
        if not form.check_answers(has_only_source=button == "only_source"):
            return None
        key = [*answers.key] if answers.next_file == "updates" else []
        if list(source.fields.items()) != self._tried_fields or key != self._result["key"]:
            return reading.model_copy(update={"then": button})
        if any(question["stops"] for question in self._result["questions"]):
            form.add_error(None, "This file cannot be loaded yet. Settle what is said below first.")
        elif button == "create" and self._result["rejected"] and not answers.on_error:
            form.add_error("on_error", "Choose one, or change the fields so that these rows fit.")
        if form.errors or (button == "create" and self._result["key_fault"]):
            return None
        source = FileSource.model_validate(self._result["source"]).model_copy(
            update={"fields": source.fields}
        )
        if answers.next_file == "replaces":
            answers = answers.model_copy(update={"on_error": "fail"})
        return flow_for(source, answers) if button == "create" else Flow(sources={answers.name: source})

    @property
    def _tried_fields(self) -> list[tuple[str, FieldSpec]]:
        return [
            (each["name"], FieldSpec.model_validate(each["spec"])) for each in self._result.get("fields", ())
        ]

    def _is_sound(self, source: FileSource) -> bool:
        flow = self._flow.overlaid(Flow(sources={_NAME: source}))
        problems = [*check_source(flow, _NAME), *check_written_fields(flow, Reference("sources", _NAME))]
        problems = [problem for problem in problems if not problem.is_warning]
        for problem in problems[:10]:
            key = str(problem.path[2])
            if key == "fields" and self.form:
                self.form.add_error(None, f"Field {problem.path[3]}: {problem.text}")
            else:
                self._settings.add_error(key if key in self._settings.fields else None, problem.text)
        return not problems

    def _with_offer(self, source: FileSource, changes: list[Any]) -> FileSource:
        settings, fields = {}, dict(source.fields)
        names = {column_of(*each): each[0] for each in fields.items()}
        tried = {name: column_of(name, spec) for name, spec in self._tried_fields}
        for path, value in changes:
            if path[0] != "fields":
                settings[path[0]] = value
            elif len(path) == 2:
                fields[path[1]] = FieldSpec.model_validate(value)
            elif name := names.get(tried.get(path[1], "")):  # It may have been renamed or removed since.
                fields[name] = FieldSpec.model_validate(dict(fields[name]) | {path[2]: value})
        return FileSource.model_validate(dict(source) | settings | {"fields": fields})

    def _note(self, **arguments: Any) -> None:
        self._arguments = self._arguments.model_copy(update=arguments)
        self._task.arguments = self._arguments.content()
        self._task.save(update_fields=["arguments"])


def _numbered_offers(result: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Gives each the number that its button sends."""
    holders = (each for part in ("questions", "notes", "rows") for each in result.get(part, ()))
    offers = [offer for each in holders for offer in each.get("offers", ())]
    if result.get("has_header_line"):
        result["header_offers"] = [
            {"label": "No header", "changes": [[["header"], False], [["header_row"], None]]}
        ]
        offers += result["header_offers"]
    for number, offer in enumerate(offers):
        offer["number"] = number
    return {str(number): offer for number, offer in enumerate(offers)}
