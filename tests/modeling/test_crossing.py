from contextlib import ExitStack

import pytest

from tests.support.installation import Installation

pytestmark = pytest.mark.slow

SOURCE = "format: 1\nsources: {{items: {{type: file, fields: {{A: int{more}}}}}}}\n"
USER = """
format: 1
stores: {kept: {type: append, fields: {b: int}}}
transformations: {keep: {source: items, target: kept, rules: {b: B}}}
"""


@pytest.mark.parametrize("database", ["SQLite", "PostgreSQL"])
def test_of_two_applies_at_once_that_exclude_each_other_one_wins(database, request, tmp_path):
    if database == "PostgreSQL":
        installation = Installation(tmp_path, DATABASE_URL=request.getfixturevalue("postgres").new_database())
    else:
        installation = request.getfixturevalue("installation")
    installation.apply(SOURCE.format(more=", LONGER_NAME: int, B: int"))
    assert "A: int\n      LONGER_NAME: int\n      B: int" in installation.ok("export")
    files = [installation.write("narrow.yaml", SOURCE.format(more="")), installation.write("user.yaml", USER)]
    with ExitStack() as stack:
        processes = [stack.enter_context(installation.started("apply", file))[0] for file in files]
        assert sorted(process.wait() for process in processes) == [0, 1]
