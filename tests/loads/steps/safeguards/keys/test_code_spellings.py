"""What a few codes of each file tell about their spelling."""

import pyarrow as pa
import pytest

from etlcore.publishing.keys.codes import earlier_spellings, smallest_codes


@pytest.mark.parametrize(
    ("files", "changed"),
    [
        ("00042 00043 | 00042 42 00043", {"42": "00042"}),
        ("00042 00043 | 00042 43", {"43": "00043"}),
        ("42 43 510 | 42 43 00042 00043", {"00042": "42", "00043": "43"}),
        ("00042 00043 | 00042 42 00043 | 42 43", {"43": "00043"}),
        ("0420 1000 | 1000 510", {"510": "0510"}),
        ("0420 1000 | 1000 510 | 0420 0510 1000", {"0510": "510"}),
        ("4000 4100 | 4000.0 4100.0", {"4000.0": "4000", "4100.0": "4100"}),
        ("0420 1000 | 0420 510", {}),
        ("0420 1000 | 77 510", {}),
        ("0420 510 1000 | 1000 77", {}),
        ("017 8 | 17 8", {}),
        ("17 8 | 17 017 8", {}),
        ("42 042 43 | 043", {}),
        ("4 5 | 4.0 4.1", {}),
    ],
)
def test_the_last_file_against_those_before(files, changed):
    *earlier, now = (smallest_codes(pa.array(each.split())) for each in files.split("|"))
    assert earlier_spellings(earlier, now) == changed
