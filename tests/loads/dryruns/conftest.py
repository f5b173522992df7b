import html
import re

import pytest
from django.urls import reverse

from etlapp.loads.models import BackgroundTask
from etlapp.modeling.locking import locked_catalog
from etlapp.ui.finding import open_workbench
from tests.loads.dryruns.bills import BILLS, FLOW
from tests.support.programs import wait_until


class Developer:
    """Does what the pages' scripts do."""

    def __init__(self, client):
        self.client = client

    def edit(self, name="post", **settings):
        with locked_catalog():
            bench = open_workbench(name)
            spec = type(bench.spec).model_validate(bench.spec.content() | settings)
            bench.with_settings(**dict(spec)).save("ada")

    def rule(self, name="post", **rules):
        self.edit(name, rules=open_workbench(name).spec.content()["rules"] | rules)

    def post(self, view, *arguments, query="", **data):
        """Follows the polls and the background task to their end."""
        url = (
            reverse(f"{'routines' if view == 'run_on_sample' else 'workbench'}:{view}", args=arguments)
            + query
        )
        page = self.client.post(url, data, follow=True).text
        polled = {key: value for key, value in data.items() if key not in ("refresh", "file")} | {"poll": 1}
        while '"poll"' in page:
            self._wait()
            page = self.client.post(url, polled).text
        if task := re.search(r'id="task-(\d+)"', page):
            self._wait()
            self.result = BackgroundTask.objects.get(pk=task[1]).result
            page = self.client.get(reverse("monitor:task", args=[task[1]])).text
        return page

    def values(self, name="post", **data):
        cells = re.findall(
            r'<div data-field="(.*?)">(.*?)</div>', self.post("sample", name, values=1, **data)
        )
        return {field: self.text(cell) for field, cell in cells}

    def typed(self, field, kind="formula", target_type="char(5)", **data):
        form = {"shown_type": kind, "on_miss": "empty", "target_type": target_type} | data
        return self.text(self.post("rule_sample", "post", query=f"?field={field}", **form))

    def trial(self, kind, code, language="python", query="", name="post"):
        self.result = None
        return self.post("run_on_sample", name, kind, query=query, code=code, language=language)

    @staticmethod
    def text(markup):
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split()).replace(" ,", ",")

    def _wait(self):
        wait_until(lambda: not BackgroundTask.objects.filter(ended_at=None).exists(), "the background tasks")


@pytest.fixture
def ada(live, client, django_user_model):
    live.write("bills.csv", BILLS)
    live.apply(FLOW)
    client.force_login(django_user_model.objects.create_superuser("ada"))
    return Developer(client)
