from collections import Counter
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from etlapp.ui.links import form_of, page_of, with_query
from etlapp.ui.problems import place_of
from etlapp.workbench.search import MAX_QUERY_LENGTH, Hit, search
from etlcore.definitions.sources import Source
from etlcore.definitions.targets import Destination

_PAGE_SIZE = 100
_SORTS = {"objects": "Objects", "fields": "Fields", "rules": "Rules", "code": "Code", "settings": "Settings"}
_CODE_KEYS = {
    "routine",
    "global_part",
    "start_routine",
    "end_routine",
    "expert_routine",
}


def search_page(request: HttpRequest) -> HttpResponse:
    query = request.GET.get("q", "").strip()[:MAX_QUERY_LENGTH]
    hits = sorted(search(query), key=lambda hit: list(_SORTS).index(_sort_of(hit))) if query else []
    counts, chosen = Counter(map(_sort_of, hits)), request.GET.get("in", "")
    tabs = [
        ("", "All", len(hits)),
        *((key, label, counts[key]) for key, label in _SORTS.items() if counts[key]),
    ]
    chosen = chosen if counts[chosen] else ""
    shown = [hit for hit in hits if chosen in ("", _sort_of(hit))]
    page = Paginator(shown, _PAGE_SIZE).get_page(request.GET.get("page"))
    context = {"query": query, "tabs": tabs, "chosen": chosen, "page": page, "rows": list(map(_row, page))}
    return render(request, "workbench/search.html", context)


def _sort_of(hit: Hit) -> str:
    if hit.is_name:
        return "objects"
    if hit.keys[:1] == ("fields",):
        return "fields"
    if hit.keys[:1] in (("rules",), ("rule_groups",)):
        return "code" if hit.keys[-1] == "routine" else "rules"
    kinds = (*Source.kinds().values(), *Destination.kinds().values())
    code_keys = _CODE_KEYS.union(*(kind.code_settings for kind in kinds))
    return "code" if hit.reference.kind == "libraries" or code_keys.intersection(hit.keys) else "settings"


def _row(hit: Hit) -> dict[str, Any]:
    page = form_of(hit.reference) if hit.is_draft else page_of(hit.reference)
    place, url = place_of((*hit.reference, *hit.keys), hit.line)
    if _sort_of(hit) == "fields" and not hit.is_draft:
        url = with_query(reverse("workbench:lineage", args=[hit.reference.name]), field=hit.keys[1])
    return {"hit": hit, "page": page, "place": place, "url": page if hit.is_name else url}
