"""What tells a correction from the next period's file, where the records have no date and no period."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from etlcore.publishing.repeats.contents import Match
from etlcore.sources.files.choosing.period_names import (
    may_name_period,
    months_in,
    stem_of,
)

_DOCUMENT = re.compile(
    r"(doc|document|dokument|beleg|invoice|inv|rechnung|voucher|receipt|transaction|journal|entry|posting"
    r"|buchung)s?(no|nr|num|number|nummer|id)$"
    r"|^(doc|document|beleg|invoice|rechnung|voucher|receipt|belnr|vbeln)$"
)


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
        return self.has_documents or stem_of(earlier) == stem_of(name)

    def may_recur(self, match: Match) -> bool:
        """Whether it needs no asking where the same lines are known to come in each period."""
        is_named_alike = stem_of(match.earlier.name) == stem_of(match.name) and may_name_period(match.name)
        is_other = not is_named_alike or match.name in self.constant_names
        return is_other and match.likeness in ("partly", "corrected")

    def is_likely_new(self, match: Match) -> bool:
        earlier, own = months_in(match.earlier.name), months_in(match.name)
        if earlier and own:
            return earlier != own
        return self.may_recur(match) and not (self.has_documents or self.has_ids)
