from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from etlapp.loads.jobs import background, workers
from etlapp.loads.models import BackgroundTask


def task_status(request: HttpRequest, number: int) -> HttpResponse:
    """What ui/tasks/task.html polls. A POST cancels the background task."""
    task = get_object_or_404(BackgroundTask, pk=number)
    if request.method == "POST":
        background.cancel(task, request.user.get_username())
        task.refresh_from_db()
    lacks_workers = task.is_open and not workers.alive()
    return render(request, "ui/tasks/task.html", {"task": task, "lacks_workers": lacks_workers})
