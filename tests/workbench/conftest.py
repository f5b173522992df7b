import pytest

from etlapp.modeling.activation import activate_flow
from etlcore.definitions.flow import Flow
from etlcore.formulas.reference.tables import REFERENCE_FLOW
from tests.modeling.conftest import apply, shop
from tests.support.workbench import TRADE

__all__ = ["apply", "shop"]


@pytest.fixture
def developer(admin_client):
    activate_flow(REFERENCE_FLOW, "Loadlight", builtin=True)
    activate_flow(Flow.model_validate(TRADE), "ada")
    return admin_client
