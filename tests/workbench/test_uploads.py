from datetime import timedelta

from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from etlapp.admin.housekeeping.removing import keep_house
from etlapp.loads import uploads
from etlapp.modeling.activation import activate_flow
from etlapp.modeling.drafts import Draft
from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.objects import naming
from etlcore.definitions.flow import Flow, Reference
from etlcore.sources.files.spec import FileSource


def uploaded(name):
    with uploads.kept(SimpleUploadedFile(name, b"id\n1\n")) as path:
        return path


def reading(path):
    return FileSource.model_validate({"type": "file", "path": str(path), "fields": {"id": "int"}})


def test_housekeeping_keeps_the_upload_of_a_draft_that_was_set_aside(db, settings, tmp_path):
    settings.HOME, settings.DATA_ROOT = tmp_path, tmp_path / "data"
    drafted, forgotten = uploaded("drafted.csv"), uploaded("forgotten.csv")
    with locked_catalog():
        source = naming.create(Reference("sources", "parts"), Draft(reading(drafted)), "ada")
    activate_flow(Flow(sources={"parts": reading(tmp_path / "other.csv")}), "bob")
    assert source.replaced_drafts.count() == 1

    keep_house(timezone.now() + timedelta(days=2))

    assert (drafted.exists(), forgotten.exists()) == (True, False)
