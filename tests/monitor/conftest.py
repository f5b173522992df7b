import pytest


@pytest.fixture
def operator(client, django_user_model):
    client.force_login(django_user_model.objects.create_user("olga", password="morning-shift-7"))
    return client
