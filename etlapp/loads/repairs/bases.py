"""What a repair's effect rests on, so that a preview can tell when it no longer holds."""

import hashlib
from contextlib import suppress

from django.db.models import Count, Max, Q

from etlapp.loads.models import Light, LoadRequest, StackChange, StoreVersion
from etlapp.modeling import catalog
from etlapp.modeling.models import Definition
from etlcore.errors import LoadlightError


def basis_of(subject: Definition) -> str:
    """`subject` is the load to rebuild, or the target to take something out of."""
    versions = catalog.versions_needed([subject])
    needed = [version.definition_id for version in versions]
    green = LoadRequest.objects.filter(target__in=needed, state__in=Light.GREEN.states)
    stores = StoreVersion.objects.filter(Q(store__in=needed) | Q(store__builtin=True))
    return _digest(
        sorted(version.pk for version in versions),
        green.aggregate(Max("pk"), Count("pk")),
        stores.aggregate(Max("pk")),
        StackChange.objects.aggregate(Max("pk")),
    )


def files_basis_of(load: str) -> str:
    """The rebuild of a snapshot may read the source's files as they are by then."""
    flow = catalog.active_flow()
    if load not in flow.loads or flow.loads[load].mode != "snapshot":
        return ""
    from etlcore.sources.files.records import matching_files  # They import the engine.
    from etlcore.sources.files.spec import file_source

    source = file_source(flow, flow.ends_of(load)[0])
    with suppress(OSError, LoadlightError):
        files = matching_files(source) if source and source.path else []
        return _digest(*((str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files))
    return ""


def _digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
