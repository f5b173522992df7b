"""What only a source's other files can tell: a page that is cut off, and a currency that changes."""

from tests.sources.files.loading import appending


def test_an_open_page_and_a_new_currency_sign_are_each_held_once(live):
    def run(doc, net):
        page = f"<html><body><table><tr><th>doc<th>net<tr><td>{doc}<td>{net}</table>"
        request = live.run("l", live.write(f"{doc}.html", page))
        return request["request"], [hold["number"] for hold in request["holds"]]

    live.apply(appending({"doc": "text", "net": "dec(9,2)"}))
    number, holds = run("a", "$1.50")
    assert (holds, live.decide(number, "green")["light"]) == ([106], "green")
    assert run("b", "$2.25")[1] == []
    number, holds = run("c", "&euro;4.75")
    assert (holds, live.query("SELECT sum(net) FROM s")) == ([82], [("3.75",)])
    live.decide(number, "green")
    assert run("d", "&euro;8.00")[1] == []
