import pytest

from tests.sources.files.loading import load


@pytest.fixture
def saved(tmp_path):
    def save(content, name="items.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def load_text(saved):
    return lambda content, fields, **settings: load(saved(content), fields, **settings)


@pytest.fixture
def load_cells(load_text):
    def load_column(field_type, *cells, **settings):
        content = "n;value\n" + "".join(f"{n};{cell}\n" for n, cell in enumerate(cells))
        return load_text(content, {"value": field_type}, **settings)

    return load_column
