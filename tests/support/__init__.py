import pytest

pytest.register_assert_rewrite(*(f"tests.support.{name}" for name in ("installation", "ledger")))
