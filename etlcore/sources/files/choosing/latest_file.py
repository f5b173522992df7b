"""Which one of a pattern's files is read, where each replaces those before it."""

from collections.abc import Sequence
from pathlib import Path

from etlcore.messages import Message, MessageLog
from etlcore.remedies import Setting
from etlcore.sources.files import causes
from etlcore.sources.files.source_file import counted, printable
from etlcore.sources.files.spec import FileSource


def picked(source: FileSource, in_name_order: Sequence[Path]) -> Path:
    return _last_written(in_name_order) if source.pick == "last_written" else in_name_order[-1]


def tell_of_pick(source: FileSource, name: str, in_name_order: Sequence[Path], log: MessageLog) -> None:
    """Names such as Jan and Feb have no order, and an old file may have been saved again."""
    chosen, written = picked(source, in_name_order), _last_written(in_name_order)
    read, other = printable(chosen.name), printable(written.name)
    if source.pick == "latest" and chosen != written:
        path = ("sources", name, "pick")
        remedies = (
            Setting(f"Always read the file that was written last, now {other}", path, "last_written"),
            Setting(f"Always read the last file by name, now {read}", path, "last_by_name"),
        )
        text = (
            f"It is not clear which file is the latest: {read} comes last by name, and is read, "
            f'but {other} was written later. Set the source\'s "pick".'
        )
        log.add(Message(causes.LATEST_IN_DOUBT, text, remedies=remedies))
    elif earlier := len(in_name_order) - 1:
        log.add(
            Message(causes.LATEST_READ, f"{read} is read, and replaces {counted(earlier, 'other file')}.")
        )


def _last_written(in_name_order: Sequence[Path]) -> Path:
    def written(path: Path) -> int:
        try:
            return path.stat().st_mtime_ns
        except OSError:
            return 0

    return max(reversed(in_name_order), key=written)
