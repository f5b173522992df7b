from pathlib import Path

import pytest

from etlcore.errors import LoadlightError
from tests.fuzz.running import finding
from tests.fuzz.targets import FIELDS
from tests.sources.files.loading import load

FOUND = Path(__file__).parent / "found"


@pytest.mark.parametrize(
    ("target", "count"),
    [("formula", 600), ("flow", 120), ("file", 160), ("json", 100), ("markup", 150), ("archive", 80)],
)
@pytest.mark.slow
def test_damaged_input_is_read_or_refused_with_a_message(tmp_path, target, count):
    assert not [found for number in range(count) if (found := finding(target, 0, number, tmp_path))]


@pytest.mark.parametrize(
    "name", ["damaged_statistics.parquet", "unknown_xml_encoding.xlsx", "sectors_in_a_circle.xls"]
)
def test_a_file_that_once_crashed_its_reader_is_refused(name):
    with pytest.raises(LoadlightError, match="damaged or cut short"):
        load(FOUND / name, FIELDS)
