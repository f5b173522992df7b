import re
from pathlib import Path

import pytest
from django.conf import settings
from django.template.loader import render_to_string
from django.test import Client

from tests.monitor.pages import words

pytestmark = pytest.mark.django_db


def test_a_poll_without_a_login_sends_the_window_to_the_login_and_back_to_its_page(client):
    headers = {"HX-Request": "true", "HX-Current-URL": "http://testserver/monitor/7/"}
    response = client.get("/monitor/7/packages/1/", headers=headers)
    assert response["HX-Redirect"] == "/login/?next=/monitor/7/"
    assert not response.content


def test_a_changed_password_logs_in_and_the_old_one_does_not(operator):
    new = "evening-shift-8"
    change = {"old_password": "morning-shift-7", "new_password1": new, "new_password2": new}
    assert "Your password has been changed" in words(operator.post("/password/", change, follow=True))
    operator.post("/logout/")
    refusal = operator.post("/login/", {"username": "olga", "password": "morning-shift-7"})
    assert "enter a correct username and password" in words(refusal)
    assert operator.post("/login/", {"username": "olga", "password": new}).url == "/"


@pytest.mark.parametrize(
    "url",
    ["/nowhere/", "/monitor/5/", f"/monitor/{10**30}/", "/stores/none/", "/loads/none/", "/stores/%00/"],
)
def test_an_unknown_address_gets_the_styled_page(operator, url):
    response = operator.get(url)
    assert response.status_code == 404
    assert "Page not found" in response.text


def test_a_form_without_its_token_is_refused_with_a_remedy():
    response = Client(enforce_csrf_checks=True).post("/login/", {})
    assert response.status_code == 403
    assert "reload the page" in response.text


def test_the_page_for_a_crash_needs_no_request():
    assert "Something went wrong" in render_to_string("500.html")


def test_no_template_has_an_inline_script_style_or_handler():
    inline = re.compile(
        r"<script(?![^>]*\b(src=|type=.application/json))|<style|\s(style|on[a-z]+|hx-on\S*)=[\"']"
    )
    templates = list(Path(settings.TEMPLATES[0]["DIRS"][0]).rglob("*.html"))
    assert templates
    assert [path.name for path in templates if inline.search(path.read_text())] == []


def _luminance(colour):
    channels = [byte / 255 for byte in bytes.fromhex(colour)]
    red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


@pytest.mark.parametrize("scheme", [0, 1], ids=["light", "dark"])
def test_every_text_colour_has_a_contrast_of_four_and_a_half_on_every_background(scheme):
    sheet = (Path(settings.STATICFILES_DIRS[0]) / "loadlight.css").read_text()
    tokens = re.findall(r"--([\w-]+): light-dark\(#(\w{6}), #(\w{6})\)", sheet)
    luminance = {name: _luminance(colours[scheme]) + 0.05 for name, *colours in tokens}
    tones = ["accent", "green", "yellow", "red"]
    for text in ["text", "muted", *tones]:
        for ground in ["canvas", "surface", "sunken", "hover", "on-accent", *(f"{t}-tint" for t in tones)]:
            darker, lighter = sorted([luminance[text], luminance[ground]])
            assert lighter / darker >= 4.5, (text, ground)
