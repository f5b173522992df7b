"""What an earlier look at a load has found out, so that no data is read and no plan is compared twice."""

from typing import Any

from django.db.models import Count, QuerySet, Sum

from etlapp.loads.models import LoadRequest


class Answers:
    """Plain JSON by question. Those that nobody asks for again are dropped."""

    def __init__(self, earlier: dict[str, Any]) -> None:
        self._earlier = earlier
        self.present: dict[str, Any] = {}

    def get(self, question: str) -> Any:
        if question in self._earlier:
            self.present.setdefault(question, self._earlier[question])
        return self.present.get(question)

    def note(self, question: str, answer: Any) -> None:
        self.present[question] = answer

    def get_so_far(self, question: str, requests: QuerySet[LoadRequest]) -> tuple[int, Any]:
        """An answer about the requests up to a number, unless one of those has come or gone since."""
        last, tally, answer = self.get(question) or (0, None, None)
        return (last, answer) if last and tally == _tally(requests, last) else (0, None)

    def note_so_far(self, question: str, requests: QuerySet[LoadRequest], last: int, answer: Any) -> None:
        self.note(question, [last, _tally(requests, last), answer])


def _tally(requests: QuerySet[LoadRequest], last: int) -> list[int]:
    found = requests.filter(pk__lte=last).aggregate(count=Count("pk"), total=Sum("pk"))
    return [found["count"], int(found["total"] or 0)]
