import pytest

from etlapp.access.controls import Controls
from etlapp.access.roles import Role, with_included

OFF = 'data-needs="operator" title="Needs the role operator" disabled'


def as_seen_by(role, html):
    return Controls("/loads/daily/?x=1", with_included([role])).restricted(html)


@pytest.mark.parametrize(
    ("html", "seen"),
    [
        ('<a href="/monitor/1/delete/">Delete</a>', '<a data-needs="operator">Delete</a>'),
        ('<div hx-post="/loads/a/verify/" hx-trigger="load">', '<div data-needs="operator">'),
        (
            '<form method="post"><input type="hidden"><button>Go</button></form><button>',
            f'<form data-needs="operator" method="post"><input type="hidden"><button {OFF}>Go</button></form>'
            "<button>",
        ),
        (
            '<button data-open-dialog="d"></button><input form="f"><dialog id="d">'
            '<form id="f" method="post">',
            f'<button {OFF} data-open-dialog="d"></button><input {OFF} form="f"><dialog id="d">'
            '<form data-needs="operator" id="f" method="post">',
        ),
    ],
)
def test_what_leads_to_a_closed_route_is_switched_off(html, seen):
    assert as_seen_by(Role.VIEWER, html) == seen
    assert as_seen_by(Role.OPERATOR, html) == html


def test_filters_other_sites_and_quoted_markup_stay_as_they_are():
    html = '<form><input></form><a href="https://x.example/users/"><a href="#top">&lt;a href="/users/"&gt;'
    assert as_seen_by(Role.VIEWER, html) == html


def test_code_is_read_only_for_a_modeller_and_formulas_are_not():
    html = '<textarea data-editor="python"></textarea><textarea data-editor="formula">'
    assert as_seen_by(Role.MODELLER, html) == html.replace("<textarea", "<textarea readonly", 1)
    assert as_seen_by(Role.DEVELOPER, html) == html
