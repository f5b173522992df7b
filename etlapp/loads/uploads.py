"""Files that users bring through the browser. Each gets a folder of its own under the home folder."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from django.conf import settings
from django.core.files.uploadedfile import UploadedFile

MAX_NAME_BYTES = 200


@contextmanager
def kept(upload: UploadedFile) -> Iterator[Path]:
    """Where the file now lies. It is removed again if the block fails."""
    folder = settings.HOME / "uploads" / uuid4().hex
    folder.mkdir(parents=True)
    # The end of a long name is kept, as it tells the file's format.
    path = folder / Path(str(upload.name)).name.encode()[-MAX_NAME_BYTES:].decode(errors="ignore")
    try:
        with path.open("wb") as file:
            file.writelines(upload.chunks())
        yield path
    except Exception:
        shutil.rmtree(folder)
        raise
