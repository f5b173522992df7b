import re

import pytest
import yaml
from django.conf import settings
from django.urls import reverse

from etlapp.modeling.catalog import active_flow
from etlapp.modeling.drafts import read_draft
from etlapp.modeling.models import Definition, StoredPassword, Version
from etlapp.modeling.objects.usage import delete_definition
from tests.support.imports import confirm, preview

FLOW = """\
format: 1
sources:
  bills: {type: file, path: bills.csv, fields: {A: char(5)}}
stores:
  ledger: {type: append, fields: {a: char(5)}}
transformations:
  post: {source: bills, target: ledger, rules: {a: A}}
libraries:
  tools: "RATE = 1"
"""
CHANGED = FLOW.replace("{a: A}", "{a: TOUPPER(A)}")


@pytest.fixture
def web(apply, client, django_user_model):
    client.force_login(django_user_model.objects.create_superuser("grace"))
    return client


def history(kind, name):
    return reverse("workbench:history", args=[kind, name])


def restore(web, kind, name, number, revision=None):
    revision = revision or Definition.objects.get(kind=kind, name=name).revision
    return web.post(history(kind, name), {"restore": number, "revision": revision}, follow=True).text


def test_an_earlier_version_is_compared_and_restored_into_the_draft_only(web, apply):
    apply(FLOW)
    apply(CHANGED, "bob")
    page = web.get(history("transformations", "post")).text
    assert "a: <ins>TOUPPER(</ins>A<ins>)</ins>" in page
    assert re.search(r"Version 2</b>.*, bob<.*Version 1</b>.*, ada<", page, re.DOTALL)
    assert "a: <del>TOUPPER(</del>" in web.get(history("transformations", "post"), {"from": 2, "to": 1}).text

    assert "has changed this since" in restore(web, "transformations", "post", 1, revision=99)
    assert "a: <del>TOUPPER(</del>" in restore(web, "transformations", "post", 1)
    definition = Definition.objects.get(name="post")
    assert read_draft(definition).spec.rules["a"].formula == "A"
    assert active_flow().transformations["post"].rules["a"].formula == "TOUPPER(A)"

    assert "Restore them" in restore(web, "transformations", "post", 2)  # The draft that it replaced.


def test_every_kind_has_a_history_and_a_deleted_object_comes_back_after_what_it_needs(web, apply):
    apply(FLOW)
    for definition in Definition.objects.filter(builtin=False):
        assert "Before it existed" in web.get(history(definition.kind, definition.name), {"to": "²"}).text
    for name in ("post", "bills"):
        delete_definition(Definition.objects.get(name=name), "ada")
    assert web.get(reverse("workbench:changes")).text.count(">deleted<") == 2
    assert "it needs source &quot;bills&quot;" in restore(web, "transformations", "post", 1)
    assert "Version 1 is in the draft" in restore(web, "sources", "bills", 1)
    assert read_draft(Definition.objects.get(name="bills")).spec.path.endswith("bills.csv")


def test_an_import_changes_nothing_until_it_is_confirmed(web):
    page = preview(web, FLOW)
    assert "4 new, 0 changed, 0 unchanged" in page
    assert not Definition.objects.filter(builtin=False).exists()
    assert "4 activated" in confirm(web, page)
    assert "applied already" in confirm(web, page)
    assert active_flow().sources["bills"].path == str((settings.HOME / "files" / "bills.csv").resolve())

    page = preview(web, CHANGED.encode("utf-16"))
    assert "0 new, 1 changed, 3 unchanged" in page
    assert "<ins>TOUPPER(</ins>" in page
    confirm(web, page)
    assert Version.objects.last().activated_by == "grace"


def test_a_confirmation_is_refused_if_the_preview_no_longer_holds(web, apply):
    confirm(web, preview(web, FLOW))
    page = preview(web, CHANGED)
    apply("format: 1\nlibraries: {tools: RATE = 2}")
    again = confirm(web, page)
    assert "changed since the preview" in again
    assert "0 new, 2 changed" in again
    assert active_flow().transformations["post"].rules["a"].formula == "A"
    assert "2 activated" in confirm(web, again)


@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        ("sources:\n  s: {type: file, path: OUTSIDE/a.csv, fields: {A: text}}", "outside the folders"),
        ("sources:\n  s: {type: file, path: ../a.csv, fields: {A: text}}", "cannot hold"),
        ("destinations:\n  d: {type: file, path: OUTSIDE/a.csv, fields: {A: text}}", "outside the folders"),
        ("connections:\n  c: sqlite:///OUTSIDE/a.db", "outside the folders"),
        ("stores:\n  s: {type: append, fields: {A: txt}}", "is no type"),
        ("stores:\n\ts: {}", "tab"),
    ],
)
def test_a_problem_is_shown_with_its_line_and_cannot_be_confirmed(web, tmp_path, objects, cause):
    page = preview(web, f"format: 1\n{objects}\n".replace("OUTSIDE", str(tmp_path)))
    assert re.search(f"<b>Line 3</b>: .*{cause}", page)
    assert "Apply and activate" not in page
    assert "Nothing was applied" in confirm(web, page)
    assert not Definition.objects.filter(builtin=False).exists()


def test_an_imported_password_is_stored_but_never_shown_or_left_readable(web):
    page = preview(web, "format: 1\nconnections: {erp: 'postgresql://me:s3cret@127.0.0.1:9/erp'}")
    assert "s3cret" not in page
    assert not any(b"s3cret" in file.read_bytes() for file in settings.HOME.glob("uploads/*/flow*"))
    confirm(web, page)
    assert StoredPassword.objects.count() == 1
    assert "s3cret" not in web.get(reverse("workbench:export")).text


def test_an_export_holds_what_the_ticked_need_and_imports_as_unchanged(web, apply):
    apply(FLOW)  # Its path is outside the allowed folders, and may stay so.
    assert "tools" in web.get(reverse("workbench:flow_files")).text
    chosen = web.post(reverse("workbench:export"), {"objects": Definition.objects.get(name="post").pk})
    assert list(yaml.safe_load(chosen.text)) == ["format", "sources", "stores", "transformations"]
    assert 'filename="post.yaml"' in chosen["Content-Disposition"]
    page = preview(web, web.get(reverse("workbench:export")).text)
    assert "0 new, 0 changed, 4 unchanged. There is nothing to apply." in page
