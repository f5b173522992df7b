"""What netting hands to the request."""

from dataclasses import dataclass, field

from etlapp.loads.models import Contributions
from etlcore.stores.state import Output


@dataclass
class Netted:
    contributions: Contributions | None = None
    output: Output | None = None  # None if the packages' results are all.
    vanished: list[object] = field(default_factory=list)  # Deletions that DELETE_FLAG() only flags.
    replaced: list[object] = field(default_factory=list)
