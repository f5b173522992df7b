import io
import tarfile

import pytest

from etlapp.admin.backup.unpacking import unpack


def unpacked(folder, *members):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for name, kind, link in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname, member.mode, member.mtime = kind, link, 0o4600, 1000
            member.size = 3 if kind == tarfile.REGTYPE else 0
            archive.addfile(member, io.BytesIO(b"abc"))
    stream.seek(0)
    with tarfile.open(fileobj=stream) as archive:
        unpack(archive, folder)


def test_files_keep_their_content_and_time_and_stay_private(tmp_path):
    unpacked(tmp_path, ("data/a", tarfile.REGTYPE, ""), ("b", tarfile.LNKTYPE, "data/a"))
    for path in (tmp_path / "data/a", tmp_path / "b"):
        assert (path.read_bytes(), path.stat().st_mtime, path.stat().st_mode & 0o7777) == (
            b"abc",
            1000,
            0o600,
        )


@pytest.mark.parametrize(
    "member",
    [
        ("../outside", tarfile.REGTYPE, ""),
        ("{folder}/outside", tarfile.REGTYPE, ""),
        ("link", tarfile.SYMTYPE, "../outside"),
        ("link", tarfile.SYMTYPE, "link"),
        ("link", tarfile.LNKTYPE, "../outside"),
        ("pipe", tarfile.FIFOTYPE, ""),
    ],
)
def test_nothing_else_is_made(tmp_path, member):
    with pytest.raises(tarfile.TarError):
        unpacked(tmp_path / "home", (member[0].format(folder=tmp_path), *member[1:]))
    assert set(tmp_path.rglob("*")) <= {tmp_path / "home"}
