from tests.monitor.conftest import operator

__all__ = ["operator"]
