import pytest

from etlcore.messages import MessageError
from etlcore.sources.files.formats.text import code_pages

FIELDS = {"id": "int", "name": "text"}


def lines(*names):
    return "id;name\r\n" + "".join(f"{number};{name}\r\n" for number, name in enumerate(names))


@pytest.mark.parametrize(
    "names",
    [
        ["Köln", "Müller & Söhne", "„Fuß“", "Maß“"],
        ["Crème brûlée", "Besançon", "«ÉTÉ»", "Hôtel de l’Île"],
        ["São Paulo", "“AMANHÃ”", "Peña", "¿Qué?"],
        ["Århus", "Göteborg", "Jyväskylä", "Møller"],
        ["£23,705", "£m", "5 µg", "20 °C", "a – b"],
        ["Škoda", "Miloš", "Paranaguá", "Intel™Core", "don’t", "cost–benefit", "yes—no", "Amount£", "“soon”"],
    ],
)
def test_western_text_is_read(load_text, names):
    assert [name for _, name in load_text(lines(*names).encode("cp1252"), FIELDS).rows] == names


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1250", ["Łódź", "Świętokrzyska"]),
        ("cp1251", ["Москва", "Новосибирск"]),
        ("cp1253", ["Αθήνα", "Θεσσαλονίκη"]),
        ("cp1254", ["İstanbul", "Şişli", "Diyarbakır"]),
        ("cp1250", ["Győr", "Pécs", "Hódmezővásárhely"]),
        ("cp1257", ["Šiaulių", "Klaipėda"]),
        ("cp932", ["東京都の株式会社", "おおさか"]),
    ],
)
def test_another_code_page_is_refused_with_the_setting_that_reads_it(load_text, encoding, names):
    content = lines(*names).encode(encoding)
    with pytest.raises(MessageError, match=f'more like {encoding}.*"encoding"') as raised:
        load_text(content, FIELDS)
    likely, *_, western = raised.value.message.remedies
    assert (likely.path, western.value) == (("sources", "items", "encoding"), "cp1252")
    assert [name for _, name in load_text(content, FIELDS, encoding=likely.value).rows] == names


@pytest.mark.parametrize("encoding", ["cp850", "mac-roman"])
@pytest.mark.parametrize("name", ["Müller", "Köln", "Bär", "Straße", "Café", "François", "Übersee Büro"])
def test_a_word_or_two_in_a_code_page_of_dos_or_the_mac_is_refused_with_that_page(load_text, encoding, name):
    with pytest.raises(MessageError, match='"encoding"') as raised:
        load_text(lines(name).encode(encoding), FIELDS)
    offered = {remedy.value: remedy.label for remedy in raised.value.message.remedies}
    assert offered[encoding].split(": ")[1] in name


@pytest.mark.parametrize("appended", ["Köln", "Łódź", "5 €", "Москва"])
def test_utf8_appended_to_cp1252_is_refused(load_text, monkeypatch, appended):
    monkeypatch.setattr(code_pages, "_JUDGED_TOGETHER", 500)
    content = lines("Büro", *["plain"] * 200).encode("cp1252") + f"9;{appended}\r\n".encode()
    with pytest.raises(MessageError, match=f'mixes encodings.*"9;{appended}" is UTF-8.*"encoding"'):
        load_text(content, FIELDS, block=256)


def test_a_named_encoding_is_not_questioned(load_text):
    assert load_text(lines("Łódź").encode("cp1250"), FIELDS, encoding="cp1252").rows == [(0, "£ódŸ")]


@pytest.mark.parametrize("name", ["Acme®", "Intel™Core", "„gut“", "12\xa0kg", "10 m³", "5 µg"])
def test_a_usual_sign_beside_a_word_does_not_speak_for_another_page(load_text, name):
    assert load_text(lines(name).encode("cp1252"), FIELDS).rows == [(0, name)]


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *(("cp850", name) for name in ["færre", "né", "più", "Hôtel"]),
        *(("mac-roman", name) for name in ["Änderungen", "España", "agregó", "Muñoz"]),
    ],
)
def test_a_lone_word_that_cp1252_garbles_is_refused(load_text, encoding, name):
    with pytest.raises(MessageError, match='"encoding"') as raised:
        load_text(lines(name).encode(encoding), FIELDS)
    assert any(remedy.label.endswith(f": {name}") for remedy in raised.value.message.remedies)


def test_one_odd_sign_among_western_words_does_not_speak_for_another_page(load_text):
    names = ["Köln", "Müller", "Gebühr", "Straße", "Preis/m³netto"]  # In cp1250, ³ is a letter.
    assert [name for _, name in load_text(lines(*names).encode("cp1252"), FIELDS).rows] == names
