"""The hashes of a request's records are worked on with less memory than other jobs get."""

import pyarrow as pa

from etlcore.fields import FILE, POSITION, Field, FieldType, Structure
from etlcore.publishing.repeats.contents import Hashes
from etlcore.storage.duckdb_connection import connect
from etlcore.storage.files import Storage

SOURCE = Structure("s", (Field("id", FieldType("int")),))
LIMIT = "SELECT current_setting('memory_limit')"


def test_very_many_files_fit_and_the_next_job_has_all_memory_again(tmp_path):
    storage, files = Storage(tmp_path), 150_000
    rows = {"id": range(files), FILE: [f"{number}.csv" for number in range(files)], POSITION: range(files)}
    storage.write_arrow("staged", pa.table(rows))
    with connect(storage) as database:
        before = database.sql(LIMIT).fetchall()
        contents = Hashes(database, storage, ["staged"], files, SOURCE, ["id"]).contents
        assert database.sql(LIMIT).fetchall() == before
    assert len({content.digest for content in contents}) == files
