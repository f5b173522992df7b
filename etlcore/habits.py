"""How a source's files are written, so that a file which differs from the earlier ones stands out."""

from dataclasses import dataclass, field


@dataclass
class Habits:
    """Of the files of one request."""

    ended: int = 0  # Text files whose last line has a line end.
    unended: int = 0
    # By folded header, some of the values so far of a currency or debit/credit column that no field reads.
    unread: dict[str, list[str]] = field(default_factory=dict)
    scales: list[str] = field(default_factory=list)  # Such as "thousands". Blank where a file names none.
    members: list[str] = field(default_factory=list)  # Read from the last ZIP archive, with * for numbers.
    # By field, the sides that its number formats have shown, such as Dr. The first is the positive one.
    sides: dict[str, list[str]] = field(default_factory=dict)
    # The rest is of the last fixed-width file. By position, the blanks and the kind of character that
    # a text starts with. Where only blanks stand right behind a number, that place has one blank.
    openings: dict[str, str] = field(default_factory=dict)
    codes: list[str] = field(default_factory=list)  # The positions whose texts all have one length.
    line_length: int = 0  # If all lines have the same.
    header_length: int = 0
