"""What a person has chosen for the rows that a hold names. Each hold of a request has its own answer."""

from dataclasses import dataclass

from etlapp.loads.steps.context import Run
from etlcore.remedies import Action


@dataclass(frozen=True)
class RowChoice:
    cause: str  # Its key in the request's `row_choices`.

    def removing(self, label: str) -> Action:
        return Action(label, "choose_for_rows", {"cause": self.cause, "choice": "remove"})

    def keeping(self, label: str) -> Action:
        return Action(label, "choose_for_rows", {"cause": self.cause, "choice": "keep"})

    def removes(self, run: Run) -> bool:
        return run.row_choices.get(self.cause) == "remove"

    def keeps(self, run: Run) -> bool:
        return run.row_choices.get(self.cause) == "keep"


VANISHED, DROPPED, MOVED, UNDONE, CORRECTED, SHIFTED = map(
    RowChoice, ("vanished", "dropped", "moved", "undone", "corrected", "shifted")
)
REMOVE_OLD_ROWS = MOVED.removing("Remove the old rows, now and in later runs")


def also_removing_undone(reading: Action) -> Action:
    label = f"{reading.label}, and remove the rows that only deleted requests wrote"
    return Action(label, reading.name, {"choices": {UNDONE.cause: "remove"}})
