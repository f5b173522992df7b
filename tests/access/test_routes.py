import re

import pytest
from django.test import Client
from django.urls import get_resolver

from etlapp.access.models import Token
from etlapp.api.urls import api
from tests.access.expected import EXPECTED

ROLES = ["viewer", "operator", "modeller", "developer", "administrator"]


def addresses(patterns=None, prefix=""):
    for each in get_resolver().url_patterns if patterns is None else patterns:
        if hasattr(each, "url_patterns"):
            yield from addresses(each.url_patterns, prefix + str(each.pattern))
        else:
            yield re.sub("<.*?>", "*", prefix + str(each.pattern))


def test_the_expectation_knows_every_route_and_no_other():
    assert set(addresses()) == set(EXPECTED)


def is_let_in(response):
    is_sent_to_login = response.status_code == 302 and response.url.startswith("/login/?next=")
    return response.status_code not in (401, 403) and not is_sent_to_login


@pytest.mark.parametrize("who", [*ROLES, "user", "nobody"])
def test_every_route_and_operation_lets_in_exactly_those_it_should(client_of, who):
    """The arguments name nothing, so whoever is let in gets a 404, a 405 or an unfilled form."""
    browser, script = Client(), Client()
    if who != "nobody":
        browser = client_of(who) if who in ROLES else client_of()
        script = Client(headers={"Authorization": f"Bearer {Token.issue(browser.user, 'Walk')}"})
    wrong, called = [], set()
    for address in sorted(set(addresses()), key=lambda address: address == "logout/"):
        is_api = address.startswith("api/") and address != "api/v1/docs"
        url = "/" + address.replace("*", "987").replace("^.+$", "other")
        for method, allowed in EXPECTED[address].items():
            response = (script if is_api else browser).generic(method, url)
            if is_api and response.status_code == 405:
                continue
            called.add((address, method))
            if is_let_in(response) != (who[0] in allowed):
                wrong.append((method, url, response.status_code))
            elif response.status_code == 403:
                assert "This needs the role" in response.text
    assert wrong == []
    paths = api.get_openapi_schema(path_prefix="api/v1/")["paths"]
    operations = {(re.sub("{.*?}", "*", p).lstrip("/"), m.upper()) for p in paths for m in paths[p]}
    assert operations and operations <= called


@pytest.mark.urls("tests.access.probes")
def test_a_route_or_an_operation_that_declares_no_role_is_closed_even_to_an_administrator(client_of):
    browser = client_of("administrator")
    script = Client(headers={"Authorization": f"Bearer {Token.issue(browser.user, 'Walk')}"})
    assert browser.get("/declared/").status_code == script.get("/probes/declared").status_code == 200
    for response in (browser.get("/undeclared/"), script.get("/probes/undeclared")):
        assert response.status_code == 403
        assert "No role opens this address" in response.text


def test_several_roles_add_up(client_of):
    both = client_of("operator", "modeller")
    statuses = [both.post(url).status_code for url in ("/monitor/9/cancel/", "/drafts/9/check/", "/users/")]
    assert statuses == [404, 404, 403]


@pytest.mark.parametrize("kind", ["connections", "libraries"])
@pytest.mark.parametrize("action", ["copy", "rename", "delete"])
def test_only_a_developer_copies_renames_and_deletes_connections_and_libraries(client_of, kind, action):
    assert client_of("modeller").post(f"/objects/{kind}/x/{action}/").status_code == 403
    assert client_of("developer").post(f"/objects/{kind}/x/{action}/").status_code == 404


def test_a_refusal_names_the_role_on_a_page_for_htmx_and_in_the_api(client_of):
    viewer = client_of("viewer")
    sentence = "This needs the role operator. You are viewer; an administrator can change that."
    assert sentence in viewer.post("/monitor/1/cancel/").text
    assert viewer.post("/monitor/1/cancel/", headers={"HX-Request": "true"}).text == sentence
    bearer = {"Authorization": f"Bearer {Token.issue(viewer.user, 'Cron')}"}
    assert Client().post("/api/v1/requests", headers=bearer).json() == {"detail": sentence}


def test_no_page_takes_a_post_without_its_csrf_token(client_of):
    forged = Client(enforce_csrf_checks=True)
    forged.force_login(client_of("administrator").user)
    for address in addresses():
        if not address.startswith("api/"):
            assert forged.post("/" + address.replace("*", "987")).status_code == 403, address


def test_the_content_security_policy_allows_nothing_inline_and_no_other_host(client):
    policy = client.get("/login/")["Content-Security-Policy"]
    sources = {source for directive in policy.split("; ") for source in directive.split()[1:]}
    assert "default-src 'none'" in policy
    assert sources == {"'none'", "'self'", "data:"}
