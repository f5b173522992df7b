"""Replacing a file that an init without data has passed over, and that a full load has read in its place."""

from collections.abc import Collection
from pathlib import Path

from etlapp.loads.models import LoadRequest
from etlapp.loads.requests.holds.needed_files import Needed
from etlapp.loads.requests.pointers.positions import kept_name
from etlapp.loads.steps.safeguards.pointers.stand_ins import files_of_loads, stand_ins
from etlapp.loads.steps.safeguards.repeats.doubled import listed
from etlcore.errors import LoadlightError
from etlcore.sources.files.choosing.known_files import File
from etlcore.sources.files.scope import files_in


def loads_to_replace(
    request: LoadRequest, init: LoadRequest, corrected: Collection[File]
) -> tuple[list[LoadRequest], list[Needed]]:
    """The full loads that go with the init, and their other files, which the request then has to read."""
    passed = files_in(init.bounds)
    by_name, found = (
        {kept_name(file.path): file for file in passed},
        files_of_loads(stand_ins(request), passed),
    )
    by_path, needed = {file.path: file for file in passed}, dict[File, int]()
    for full, files in found.items():
        own, theirs = request.settings, full.settings
        if own.filter not in ({}, theirs.filter) or own.transformation != theirs.transformation:
            raise LoadlightError(
                f"{full} has loaded the files under another filter or transformation. Set this request red, "
                f"delete that one, reset the pointer, and repeat {full.load_name} and the init."
            )
        for file in files:
            # The first delta has compared what the init passed over with the full load.
            same = by_path.get(file.path) or by_name.get(kept_name(file.path), file)
            if same in needed and own.filter == theirs.filter:
                raise LoadlightError(
                    f"Requests {needed[same]} and {full.pk} have both loaded {kept_name(file.path)}, and "
                    "only its last content can be read again. Delete the earlier one if it is not needed."
                )
            needed[same] = full.pk
    if unread := [kept_name(file.path) for file in corrected if file not in needed]:
        raise LoadlightError(
            f"{init} has passed over {listed(unread)}, and no full load of {request.source_name} has loaded "
            f"it. If {request.target.name} has none of its earlier rows, set this request green."
        )
    if unread := [kept_name(file.path) for file in passed if file not in needed and Path(file.path).exists()]:
        raise LoadlightError(
            f"{init} has also passed over {listed(unread)}, of which no full load has loaded a record. Move "
            "that away first, or it would be read now."
        )
    return list(found), [(number, file) for file, number in needed.items() if file not in corrected]
