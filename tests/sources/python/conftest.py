import pytest


@pytest.fixture
def developer(client, django_user_model):
    client.force_login(django_user_model.objects.create_superuser("dana", password="rules-all-day-3"))
    return client


@pytest.fixture
def allowed(settings, tmp_path):
    """The one folder that pages may use."""
    settings.ALLOWED_FOLDERS = [tmp_path / "inbox"]
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"
