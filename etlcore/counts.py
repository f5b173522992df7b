from dataclasses import astuple, dataclass


@dataclass(frozen=True)
class Counts:
    """Where every record went."""

    read: int = 0
    added: int = 0
    filtered: int = 0
    rejected: int = 0
    written: int = 0
    unprocessed: int = 0

    def __post_init__(self) -> None:
        if self.read + self.added != self.filtered + self.rejected + self.written + self.unprocessed:
            raise AssertionError(f"Records are unaccounted for: {self}")

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*map(sum, zip(astuple(self), astuple(other), strict=True)))
