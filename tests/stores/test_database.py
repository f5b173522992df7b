"""Jobs share an engine, and nothing else."""

import duckdb
import pyarrow as pa
import pytest

from etlcore.storage.duckdb_connection import connect
from etlcore.storage.files import Storage


def test_a_job_finds_nothing_that_the_one_before_it_left(tmp_path):
    storage = Storage(tmp_path)
    for _ in range(3):
        with connect(storage) as database:
            assert database.execute("SHOW ALL TABLES").fetchall() == []
            seen = database.execute("SELECT getvariable('mask'), current_setting('TimeZone')").fetchall()
            assert seen == [(None, "UTC")]
            database.execute("CREATE TEMP TABLE gone AS SELECT 1; SET VARIABLE mask = 1")
            database.register("wanted", pa.table({"id": [1]}))


def test_a_job_spills_into_its_own_storage_also_after_a_failure(tmp_path):
    with pytest.raises(duckdb.Error), connect(Storage(tmp_path / "a")) as database:
        database.execute("SELECT error('broken')")
    for name in "aab":
        with connect(Storage(tmp_path / name)) as database:
            [(folder,)] = database.execute("SELECT current_setting('temp_directory')").fetchall()
        assert folder.startswith(str(tmp_path / name / "tmp"))
