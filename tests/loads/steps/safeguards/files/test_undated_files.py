"""Files without a date or a period, where a correction and the next month may look alike."""

from tests.loads.steps.safeguards.repeats.test_repeats import declined, holds

REPEAT = [("REPEAT", 1)]


class Postings:
    def __init__(self, live, first):
        self.live, self.first = live, first
        fields = {first: "text", "amount": "dec(20,2)"}
        rules = {name: name for name in fields}
        live.apply(
            {
                "sources": {"file": {"type": "file", "fields": fields}},
                "stores": {"kept": {"type": "append", "fields": fields}},
                "transformations": {"t": {"source": "file", "target": "kept", "rules": rules}},
                "loads": {"l": {"transformation": "t"}},
            }
        )

    def run(self, name, *amounts, start=1000):
        lines = "".join(f"{code},{amount}\n" for code, amount in enumerate(amounts, start))
        return self.live.run("l", self.live.write(f"{name}.csv", f"{self.first},amount\n{lines}"))

    def take(self, request, number, label):
        """Gives the total."""
        assert holds(request) == REPEAT
        assert request["remedies"][number - 1].startswith(label), request["remedies"]
        assert self.live.result("remedy", request["request"], number)["light"] == "green"
        return int(self.live.query("SELECT sum(amount)::INT FROM kept")[0][0])


def test_the_same_documents_with_other_amounts_replace_their_request(live):
    postings = Postings(live, "Document_no")
    postings.run("export", 1, 2, 3)
    assert holds(postings.run("export", 10, 20, 30, start=2000)) == []
    assert postings.take(postings.run("export", 2, 4, 6), 1, "Delete request") == 72
    assert postings.take(postings.run("other", 11, 21, 31, start=2000), 1, "Delete request") == 75


def test_the_same_cost_centres_under_a_constant_name_ask_once(live):
    postings = Postings(live, "Cost_centre")
    postings.run("export", 1, 2, 3)
    assert postings.take(postings.run("export", 10, 20, 30), 2, "The same lines come") == 66
    assert holds(postings.run("export", 10, 20, 40)) == []
    assert holds(postings.run("export", 10, 20, 40)) == REPEAT


def test_a_new_month_with_the_same_rent_is_added_and_its_correction_is_still_held(live):
    postings = Postings(live, "Cost_centre")
    postings.run("rent_jan", 1000, 250, 70, 31)
    assert postings.take(postings.run("rent_feb", 1000, 250, 75, 38), 1, "This is a new") == 2714
    assert holds(postings.run("rent_mar", 1, 2, 3, 4)) == []
    assert declined(live, postings.run("rent_mar (1)", 5, 6, 7, 8)) == REPEAT
    assert postings.take(postings.run("rent_apr", 1000, 250, 5, 5), 2, "The same lines come") == 3984
    assert postings.take(postings.run("rent_apr", 1000, 250, 5, 6), 1, "Delete request") == 3985
