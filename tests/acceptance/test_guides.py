"""Follows each guide as its reader does, and compares what the commands print with what the guide shows.

A `csv` or `yaml` block is saved as the file that the text before it names last, and a `diff` block changes
that file. An `sh` block is run. A `text` block after it is its output, in which `...` stands for anything.
Its last command must end with 0, unless the next paragraph begins "The command exits with N".
"""

import re
import shlex
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

GUIDES = sorted((Path(__file__).parents[2] / "docs" / "guides").glob("*.md"))
BLOCK = re.compile(
    r"(?P<before>.*?)^```(?P<language>\w+)\n(?P<code>.*?)^```\n"
    r"(?:\n```text\n(?P<output>.*?)^```\n)?(?:\nThe command exits with (?P<status>\d))?",
    re.DOTALL | re.MULTILINE,
)
# A command ends with its line, unless a quoted argument is still open.
COMMAND = re.compile(r'(?:"[^"]*"|[^"\n&])+')
# Durations, the clock's time and the reader's folder.
VARYING = re.compile(r"\d+\.\d s$|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d|(?<= )/\S+/", re.MULTILINE)


def shows(guide, printed):
    guide, printed = (VARYING.sub("*", text) for text in (guide, printed))
    lines = (
        r"(?:.*\n)+" if line == "...\n" else ".*".join(map(re.escape, line.split("...")))
        for line in guide.splitlines(keepends=True)
    )
    return re.fullmatch("".join(lines), printed)


def change(file, diff):
    old, new = (
        "".join(line[1:] for line in diff.splitlines(keepends=True) if line[0] in (" ", sign))
        for sign in "-+"
    )
    text = file.read_text()
    assert text.count(old) == 1, diff
    file.write_text(text.replace(old, new))


def run(installation, background, command):
    """The exit status and the output. Python stands in for the programs other than Loadlight."""
    folder = installation.folder
    match shlex.split(command):
        case ["loadlight", *arguments]:
            done = installation.command(*arguments)
            print(f"$ {command}\n{done.stderr}{done.stdout}")
            return done.returncode, done.stdout
        case ["sqlite3", "-csv", file, query]:
            with closing(sqlite3.connect(folder / file)) as database:
                rows = database.execute(query).fetchall()
            # SQLite's own program prints 15 digits.
            return 0, "".join(",".join(f"{number:.15g}" for number in row) + "\n" for row in rows)
        case ["sqlite3", file, script]:
            with closing(sqlite3.connect(folder / file)) as database:
                database.executescript(script)
        case ["mkdir", name]:
            (folder / name).mkdir()
        case ["cd", name]:
            installation.folder = folder / name
        case ["mv", old, new]:
            (folder / old).rename(folder / new)
        case ["export", "LOADLIGHT_HOME=$PWD/home"]:
            installation.home = installation.home.rename(folder / "home")
            installation.environment["LOADLIGHT_HOME"] = str(installation.home)
            # Spares each command the start of a worker. Unlike `serve`, it fires no schedule at 02:30.
            background.enter_context(installation.started("worker"))
        case _:
            pytest.fail(f"This test cannot run: {command}")
    return 0, ""


@pytest.fixture
def background():
    with ExitStack() as processes:
        yield processes


@pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.stem)
def test_a_guide_can_be_followed(installation, background, guide):
    text, compared = guide.read_text(), 0
    for block in BLOCK.finditer(text):
        if block["language"] == "sh":
            statuses, outputs = zip(
                *(run(installation, background, c) for c in COMMAND.findall(block["code"])), strict=True
            )
            assert statuses == (0,) * (len(statuses) - 1) + (int(block["status"] or 0),), block["code"]
            if block["output"]:
                assert shows(block["output"], "".join(outputs)), block["output"]
                compared += 1
            continue
        file = installation.folder / re.findall(r"`([\w/-]+\.(?:csv|yaml))`", block["before"])[-1]
        if block["language"] == "diff":
            change(file, block["code"])
        else:
            file.write_text(block["code"])
    assert compared == text.count("```text") > 0
