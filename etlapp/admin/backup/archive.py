"""A whole home in one tar file."""

import json
import os
import shutil
import tarfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from django.conf import settings
from django.db import connection

from etlapp.admin.backup import dumps
from etlapp.admin.backup.unpacking import unpack
from etlapp.admin.relocation import LOCATION
from etlapp.home import FORMAT
from etlapp.loads.files_lock import files_standing_still
from etlapp.loads.models import Job, Worker
from etlapp.modeling.paths import allowed_folders
from etlcore.errors import LoadlightError

_DATABASE = "database"
_ALLOWED = "allowed_folders.json"  # Those outside the home.


def back_up(target: Path) -> None:
    """The database is taken first: the files that it lists never change."""
    if target.exists():
        raise LoadlightError(f"{target} exists already. Choose a new name.")
    if not target.parent.is_dir():
        raise LoadlightError(f"There is no folder {target.parent}. Create it, or choose another.")
    draft = target.with_name(f"{target.name}.partial")
    try:
        with files_standing_still(), TemporaryDirectory(dir=settings.HOME) as scratch:
            dumps.dump(Path(scratch, _DATABASE))
            outside = [str(each) for each in allowed_folders() if not each.is_relative_to(settings.HOME)]
            Path(scratch, _ALLOWED).write_text(json.dumps(outside), encoding="ascii")
            _write(draft, target, Path(scratch))
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise LoadlightError(f"The backup failed, and nothing was kept of it: {error}") from error


def restore(archive: Path) -> list[Path] | None:
    """Gives the allowed folders outside the home that was backed up, if the backup names them."""
    if connection.introspection.table_names():
        raise LoadlightError(
            f"{settings.HOME} is in use, and a restore never overwrites. Set LOADLIGHT_HOME to a new folder, "
            "and DATABASE_URL, if you use it, to an empty database."
        )
    with TemporaryDirectory(dir=settings.HOME) as scratch:
        unpacked = Path(scratch)
        _unpack(archive, unpacked)
        dumps.require_restorable(unpacked / _DATABASE)
        for entry in unpacked.iterdir():
            if entry.name == "files" and (settings.HOME / "files").exists():
                _add_missing(entry, settings.HOME / "files")
            elif entry.name not in (_DATABASE, _ALLOWED):
                entry.replace(settings.HOME / entry.name)
        os.sync()
        dumps.restore(unpacked / _DATABASE)
        allowed = unpacked / _ALLOWED
        return list(map(Path, json.loads(allowed.read_bytes()))) if allowed.exists() else None


def forget_workers() -> None:
    """Those that a restored database names belong to the installation that was backed up."""
    Worker.objects.all().delete()
    Job.objects.update(lease_until=None, sent_at=None)


def _write(draft: Path, target: Path, scratch: Path) -> None:
    draft.touch(mode=0o600)
    with draft.open("wb") as file:
        with tarfile.open(fileobj=file, mode="w") as archive:
            for name in (_DATABASE, _ALLOWED):
                archive.add(scratch / name, name)
            for path in _kept_files():
                archive.add(path, path.relative_to(settings.HOME))
            for path in _users_files():
                with suppress(FileNotFoundError):  # Other programs fetch and remove these.
                    if not path.samefile(draft):
                        archive.add(path, path.relative_to(settings.HOME))
        file.flush()
        os.fsync(file.fileno())
    draft.rename(target)


def _kept_files() -> Iterator[Path]:
    """Every data file, as a restart may since have dropped some from the list that the dump holds."""
    yield settings.HOME / "format"
    yield from (*settings.HOME.glob("*_key"), *settings.HOME.glob("identity"), *settings.HOME.glob(LOCATION))
    for folder in ("data/requests", "data/shipped", "uploads", "demo"):
        yield from (path for path in (settings.HOME / folder).rglob("*") if path.is_file())


def _users_files() -> Iterator[Path]:
    """Those in `files` and in other allowed folders inside the home, without links."""
    inside = {each for each in allowed_folders() if settings.HOME in each.parents}
    found = {path for folder in {settings.HOME / "files", *inside} for path in folder.rglob("*")}
    return (path for path in sorted(found) if path.is_file() and not path.is_symlink())


def _add_missing(restored: Path, present: Path) -> None:
    """The folder may have been mounted or filled before the restore."""
    for path in [path for path in restored.rglob("*") if path.is_file()]:
        if not (target := present / path.relative_to(restored)).exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, target)


def _unpack(archive: Path, folder: Path) -> None:
    if not archive.is_file():
        raise LoadlightError(f'There is no file {archive}. Name one that "loadlight backup" wrote.')
    try:
        with tarfile.open(archive) as content:
            unpack(content, folder)
        found = (folder / "format").read_text(encoding="ascii").strip()
    except (FileNotFoundError, tarfile.TarError) as error:
        cause = "it is another kind of file, or damaged or cut short. Copy it again, or take another"
        raise LoadlightError(f"{archive} cannot be read as a backup of Loadlight: {cause}.") from error
    except OSError as error:
        raise LoadlightError(f"{archive} cannot be unpacked: {error}. Check space and rights.") from error
    if found != str(FORMAT):
        raise LoadlightError(f"The backup has format {found}, not {FORMAT}. Install a newer Loadlight.")
