"""Importing a flow file through its page."""

import html
import re

from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse


def preview(client, text):
    file = SimpleUploadedFile("flow.yaml", text if isinstance(text, bytes) else text.encode())
    return client.post(reverse("workbench:import"), {"file": file}).text


def confirm(client, page, typed=None):
    """Sends the page's hidden fields, and what was typed."""
    hidden = re.findall(r'type="hidden" name="([^"]+)" value="([^"]*)"', page)
    fields = {name: html.unescape(value) for name, value in hidden} | (typed or {})
    return client.post(reverse("workbench:import"), fields, follow=True).text
