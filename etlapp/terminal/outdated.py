"""What the commands say about loads that are out of date."""

from shlex import quote

from etlapp.loads.outdated.status import OutOfDate


def described(mark: OutOfDate) -> str:
    command = f"loadlight rebuild {quote(mark.load)}"
    return "\n".join(
        [
            f"The load {mark.load} is out of date, since {mark.since:%Y-%m-%d %H:%M} UTC:",
            *(f"  {sentence}" for sentence in mark.sentences),
            f"  To mend the rows in {mark.target}: {command}",
            f"  To leave them as they are: {command} --keep --reason TEXT",
        ]
    )
