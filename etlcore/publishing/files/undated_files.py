"""What tells a correction from the next period's file, where the records have no date and no period."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from etlcore.publishing.repeats.contents import Match
from etlcore.sources.files.choosing.file_versions import Version

_DOCUMENT = re.compile(
    r"(doc|document|dokument|beleg|invoice|inv|rechnung|voucher|receipt|transaction|journal|entry|posting"
    r"|buchung)s?(no|nr|num|number|nummer|id)$"
    r"|^(doc|document|beleg|invoice|rechnung|voucher|receipt|belnr|vbeln)$"
)
_MONTH = re.compile(
    r"(?<![a-zä])(jan|feb|m[aä]r|mrz|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])"
    r"(?:r?uary?|ch|z|il|[eiy]|ust|t|t?ember|ober)?(?![a-zä])"
)
_NUMBERED = re.compile(
    r"(?<![a-z\d])(?:[a-z]|kw|day|tag|week|month|monat|period)?\d(?![a-z\d])|(?<!\d)\d\d(?!\d)"
    r"|20\d\d|2\d[01]\d"
)
_COPY = re.compile(r"( ?\(\d+\)| - (copy|kopie))+$")  # As browsers and file managers add it.


def may_name_period(name: str) -> bool:
    """Unlike export.csv or ksb1.csv, under which every delivery may come."""
    return bool(_NUMBERED.search(_stem(name)) or _months(name))


@dataclass(frozen=True)
class UndatedFiles:
    has_documents: bool  # Unlike cost centres, their numbers do not come again each month.
    has_ids: bool  # These may number either.
    constant_names: frozenset[str]  # Several loaded deliveries have had each.

    @classmethod
    def of(cls, fields: Iterable[str], constant_names: Iterable[str]) -> "UndatedFiles":
        names = [re.sub("[^a-z]", "", name.casefold()) for name in fields]
        return cls(any(map(_DOCUMENT.search, names)), "id" in names, frozenset(constant_names))

    def may_correct(self, earlier: str, name: str) -> bool:
        """Whether the same lines with other amounts are suspect in files of these names."""
        return self.has_documents or _stem(earlier) == _stem(name)

    def may_recur(self, match: Match) -> bool:
        """Whether it needs no asking where the same lines are known to come in each period."""
        is_named_alike = _stem(match.earlier.name) == _stem(match.name) and may_name_period(match.name)
        is_other = not is_named_alike or match.name in self.constant_names
        return is_other and match.likeness in ("partly", "corrected")

    def is_likely_new(self, match: Match) -> bool:
        earlier, own = _months(match.earlier.name), _months(match.name)
        if earlier and own:
            return earlier != own
        return self.may_recur(match) and not (self.has_documents or self.has_ids)


@lru_cache(maxsize=4096)
def _stem(name: str) -> str:
    return _COPY.sub("", Version.of(name).base)


def _months(name: str) -> list[str]:
    return _MONTH.findall(_stem(name))
