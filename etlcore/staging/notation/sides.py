"""The marks CR and DR behind a number, and the setting that says which of them is negative."""

from etlcore.remedies import Setting

MARKS = "CR|DR|DB|Cr|Dr"
ADVICE = 'Set "negative" to the mark of negative numbers, CR or DR.'


def marked(marks: str = MARKS) -> str:
    """The pattern of a number with no sign, in its first group, and one of these marks."""
    return rf"(?i)^([^-−–+(]*[0-9]) *(?:{marks})$"


def choices(source: str) -> list[Setting]:
    path = ("sources", source, "negative")
    return [
        Setting(f"Numbers with {mark} are negative, those with {other} positive", path, mark)
        for mark, other in (("CR", "DR"), ("DR", "CR"))
    ]
