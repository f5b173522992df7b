import pytest
from django.test import Client

from tests.support.users import user_with


@pytest.fixture
def client_of(db):
    """A logged-in client of a new user, who is named after the first of these roles."""

    def client_of(*roles):
        client = Client()
        client.user = user_with(roles[0] if roles else "guest", *roles)
        client.force_login(client.user)
        return client

    return client_of
