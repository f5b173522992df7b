import pytest

from etlapp.loads.models import LoadRequest, Phase
from etlapp.loads.requests import journal
from etlapp.loads.requests.holds.reasons import reasons_of
from etlapp.loads.requests.plans import pin_plan
from etlapp.modeling import catalog
from etlapp.modeling.activation import activate_flow
from etlcore.definitions.flow import Flow
from tests.monitor.pages import orders_flow
from tests.support.users import user_with


@pytest.fixture
def operator(client, db):
    client.force_login(user_with("olga", "operator", password="morning-shift-7"))
    return client


@pytest.fixture
def logged(reference_tables):
    flow = orders_flow()
    flow["loads"]["other_load"] = flow["loads"]["load_orders"]
    activate_flow(Flow.model_validate(flow), "dev")
    plan = pin_plan([catalog.find("loads", name) for name in flow["loads"]])

    def log(state="published", load="load_orders", says=None, **values):
        names = {"load": catalog.find("loads", load), "load_name": load, "source_name": "order_file"}
        target = catalog.find("stores", "orders")
        run = LoadRequest.objects.create(state=state, plan=plan, target=target, **names, **values)
        if says:
            journal.note(run, Phase.EXTRACTION, says)
        if state == "held" and says:
            LoadRequest.objects.filter(pk=run.pk).update(hold_reason=reasons_of(run)[0].text)
        return run

    return log
