from django.contrib.auth.decorators import login_not_required
from django.db import Error as DatabaseError
from django.http import HttpRequest, JsonResponse

from etlapp.loads.jobs import workers


@login_not_required
def healthz(request: HttpRequest) -> JsonResponse:
    try:
        return JsonResponse({"status": "ok", "workers": len(workers.alive())})
    except DatabaseError:
        return JsonResponse({"status": "no database"}, status=503)
