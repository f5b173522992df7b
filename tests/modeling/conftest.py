from pathlib import Path
from textwrap import dedent

import pytest

from etlapp.modeling.activation import activate_flow
from etlapp.modeling.flowfiles.applying import FlowFileError, apply_file
from etlcore.formulas.reference.tables import REFERENCE_FLOW

SHOP = (Path(__file__).parent / "shop.yaml").read_text()


@pytest.fixture
def apply(db, tmp_path):
    activate_flow(REFERENCE_FLOW, "Loadlight", builtin=True)

    def apply(text, user="ada"):
        path = tmp_path / "flow.yaml"
        path.write_bytes(text if isinstance(text, bytes) else dedent(text).encode())
        return apply_file(path, user)

    return apply


@pytest.fixture
def refused(apply):
    """The problems of a file that must be refused, as (line, text)."""

    def refused(text):
        with pytest.raises(FlowFileError) as error:
            apply(text)
        return [(found.line, found.text) for found in error.value.findings if not found.is_warning]

    return refused


@pytest.fixture
def shop(apply):
    apply(SHOP)
    return SHOP
