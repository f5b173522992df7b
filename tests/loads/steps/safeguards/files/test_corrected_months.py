"""Monthly files that go into a target that adds, and are corrected afterwards."""

import pytest

from etlapp.loads.models import ReadContent
from tests.admin.test_housekeeping import clean_up_after
from tests.loads.steps.safeguards.repeats.test_repeats import CUBE, declined, flow, holds, totals
from tests.support import layers

REPEAT, CHANGED = [("REPEAT", 1)], [("DELTA", 3)]


def month(number, amount, documents=range(4)):
    return "".join(f"{number * 100 + each},EU,{amount},2026-{number:02}-28\n" for each in documents)


class Months:
    def __init__(self, live, kind="cube", mode="delta", content=None, **load):
        self.live = live
        content = content or flow(CUBE | {"type": kind}, layers.FIELDS | {"day": "date"}, mode=mode, **load)
        content["sources"]["file"]["path"] = "*.csv"
        live.apply(content)

    def put(self, name, *lines):
        return self.live.write(f"{name}.csv", "id,region,amount,day\n" + "".join(lines))

    def run(self, name, *lines):
        self.put(name, *lines)
        return self.live.run("l")

    def archive(self, name):
        (self.live.folder / f"{name}.csv").unlink()

    def replace(self, request, cause):
        """Gives the total, which the next run has to leave as it is."""
        assert holds(request) == cause
        assert holds(self.live.result("remedy", request["request"], 1)) == []
        again = self.live.run("l")
        assert (again["light"], again["records"]["read"]) == ("green", 0)
        return self.total

    @property
    def total(self):
        return int(self.live.query("SELECT coalesce(sum(amount), 0)::INT FROM summary")[0][0])


@pytest.mark.parametrize("kind", ["cube", "append"])
def test_a_file_is_corrected_again_and_again(live, kind):
    months = Months(live, kind)
    months.run("jan", month(1, 1))
    for amount in (2, 3, 1):
        request = months.run("jan", month(1, amount))
        assert holds(live.result("remedy", request["request"], 1)) == []
        assert months.total == 4 * amount
    live.ok("delete", request["request"], "--yes")
    assert (holds(months.run("jan", month(1, 5))), months.total) == ([], 20)


@pytest.mark.parametrize("past", ["expired", "of an earlier release"])
def test_a_month_with_other_amounts_and_other_lines_is_held(live, past):
    months = Months(live, mode="full")

    def run(*lines):
        return live.run("l", months.put(f"file{len(list(live.folder.iterdir()))}", *lines))

    for lines in (month(1, 1), month(2, 1), month(1, 1, range(10, 14))):
        assert holds(run(lines)) == []
    clean_up_after(live, 400) if past == "expired" else ReadContent.objects.all().delete()
    for lines in (month(1, 2, range(3)), month(1, 2) + month(3, 2, range(9))):
        assert declined(live, run(lines)) == REPEAT
    request = run(month(1, 2, [9, 0, 1, 2, 3]))
    assert (holds(request), request["holds"][0]["count"]) == (REPEAT, 4)
    assert (live.result("remedy", request["request"], 1)["light"], months.total) == ("green", 18)
    assert holds(run(month(1, 7, [3, 20, 21, 22]))) == []


def test_a_month_and_its_correction_in_one_request_are_held(live):
    months = Months(live)
    months.put("jan", month(1, 1))
    assert declined(live, months.run("jan_b", month(1, 2, range(5)))) == REPEAT
    assert holds(months.run("jan_b", month(1, 2, range(5, 9)))) == []


@pytest.mark.parametrize("kind", ["cube", "append"])
def test_a_correction_under_a_new_name_replaces_the_file(live, kind):
    months = Months(live, kind)
    months.put("feb", month(2, 100))
    months.run("jan", month(1, 1))
    assert months.replace(months.run("jan_v2", month(1, 1, [0]), month(1, 2, [1, 2, 3])), REPEAT) == 407
    months.archive("jan_v2")
    request = months.run("jan_v3", month(1, 3, range(3)))
    assert "jan_v2.csv" in request["remedies"][0]
    assert "lacks 1 of" in request["remedies"][0]
    assert months.replace(request, REPEAT) == 409
    assert months.replace(months.run("jan_v3", month(1, 1)), CHANGED) == 404
    live.ok("pointer", "l", "--reset", "--yes")
    assert (holds(live.run("l")), months.total) == ([], 404)


def test_a_year_to_date_file_replaces_its_months_until_it_is_taken_back(live):
    months = Months(live)
    months.run("jan", month(1, 1))
    months.run("feb", month(2, 10))
    seam = months.run("year", month(2, 10, [3]), month(3, 100))
    assert (declined(live, seam), len(seam["remedies"])) == (REPEAT, 1)
    request = months.run("year", month(1, 2), month(2, 10), month(3, 100))
    assert months.replace(request, REPEAT) == 448
    live.ok("delete", request["request"], "--yes")
    months.archive("year")
    assert live.decide(live.run("l")["request"], "green")["light"] == "green"
    assert months.total == 44


@pytest.mark.parametrize("is_alone", [True, False])
def test_a_file_that_had_only_its_header_is_filled(live, is_alone):
    months = Months(live, "append")
    months.put("feb")
    if is_alone:
        live.run("l")
    months.run("jan", month(1, 1))
    assert (holds(months.run("feb", month(2, 10))), months.total) == ([], 44)
    assert months.replace(months.run("jan", month(1, 2)), CHANGED) == 48
    assert months.replace(months.run("feb", month(2, 20)), CHANGED) == 88


def test_whole_numbers_that_are_summed_count_as_amounts(live):
    live.apply(flow(fields=layers.FIELDS | {"amount": "int", "day": "date"}))
    lines = (month(1, 1), month(1, 1, range(4, 8)), month(1, 2, range(3)))
    assert [holds(live.run("l", "id,region,amount,day\n" + each)) for each in lines] == [[], [], REPEAT]


def test_a_changed_file_does_not_hide_a_correction_under_a_new_name(live):
    months = Months(live)
    months.run("jan", month(1, 1))
    months.run("feb", month(2, 10))
    months.put("feb", month(2, 20))
    request = months.run("jan_v2", month(1, 2))
    assert holds(request) == CHANGED + REPEAT
    assert months.replace(live.result("remedy", request["request"], 1), REPEAT) == 88


def test_a_month_without_document_numbers_is_known_by_its_lines_of_each_day(live):
    def lines(amount, *days):
        return (f"1,EU,{amount + line},2026-01-{day}\n" for day in days for line in range(3))

    months = Months(live)
    months.run("jan", *lines(10, 10, 11))
    assert months.replace(months.run("jan_v2", *lines(20, 10, 11)), REPEAT) == 126
    assert holds(months.run("morning", *lines(30, 12))) == holds(months.run("evening", *lines(40, 12))) == []


def test_a_file_that_an_init_has_passed_over_cannot_be_replaced(live):
    months = Months(live)
    months.put("jan", month(1, 1))
    live.ok("run", "l", "--no-data")
    request = months.run("jan", month(1, 2))
    assert "has passed over jan.csv" in live.refused("remedy", request["request"], 1)
    assert (live.decide(request["request"], "green")["light"], months.total) == ("green", 8)


@pytest.mark.parametrize(
    ("fields", "period"),
    [
        ({"per": "char(7)"}, "2026-0{}"),
        ({"per": "int"}, "202600{}"),
        ({"year": "int", "month": "int"}, "2026,{}"),
    ],
)
def test_a_period_counts_as_a_date(live, fields, period):
    live.apply(flow(fields=layers.FIELDS | fields))

    def run(number, amount, *ids):
        lines = (f"{each},EU,{amount},{period.format(number)}\n" for each in ids)
        return live.run("l", f"id,region,amount,{','.join(fields)}\n" + "".join(lines))

    assert holds(run(1, 1, 1, 2, 3)) == holds(run(2, 10, 1, 2, 3)) == holds(run(2, 10, 4, 5, 6)) == []
    assert declined(live, run(1, 5, 1)) == holds(request := run(1, 2, 1, 2, 3)) == REPEAT
    assert (holds(live.result("remedy", request["request"], 1)), totals(live)) == ([], {"EU": "66"})


def test_a_version_mark_holds_a_file_whatever_its_records_are(live):
    months = Months(live)
    months.run("2026-01", month(1, 1))
    assert (
        holds(months.run("2026-01_2", month(1, 10, [7])))
        == holds(months.run("2026-02_v2", month(2, 100)))
        == []
    )
    assert months.replace(months.run("2026-01 korr", month(3, 2)), REPEAT) == 418
    assert months.replace(months.run("2026-01_final", month(4, 3, [0])), REPEAT) == 413


def test_a_full_load_replaces_the_last_file_of_that_name_with_its_version(live):
    months = Months(live, mode="full")
    for number, name in enumerate(["export", "export", "export_v2"], 1):
        request = live.run("l", months.put(name, month(number, number)))
        assert holds(request) == (REPEAT if number == 3 else [])
    assert (holds(live.result("remedy", request["request"], 1)), months.total) == ([], 16)
    assert holds(live.run("l", months.put("export", month(4, 1)))) == []


def test_a_version_replaces_only_the_file_in_its_own_folder(live):
    content = flow(CUBE, layers.FIELDS | {"day": "date"}, mode="delta")
    content["sources"]["file"]["path"] = "in/*/*.csv"
    months = Months(live)
    live.apply(content)
    for name in "abc":
        (live.folder / "in" / name).mkdir(parents=True)
    months.put("in/a/sales", month(1, 1))
    months.run("in/b/sales", month(2, 10))
    assert holds(months.run("in/c/sales_v2", month(3, 100))) == []
    assert months.replace(months.run("in/a/sales_v2", month(4, 2)), REPEAT) == 448


@pytest.mark.parametrize("number", [1, 2])
def test_of_versions_that_arrive_together_the_latest_is_loaded(live, number):
    months = Months(live)
    months.put("jan", month(1, 1))
    months.put("jan_v9", month(number, 2))
    months.put("feb", month(5, 100))
    assert months.replace(months.run("jan_v10", month(2 * number - 1, 3)), REPEAT) == 412
    assert months.replace(months.run("jan_final", month(1, 4)), REPEAT) == 416
    live.ok("pointer", "l", "--reset", "--yes")
    assert (holds(live.run("l")), months.total) == ([], 416)


def test_a_discarded_line_may_be_supplied_once(live):
    months = Months(live, on_error="continue")
    months.run("jan", month(1, 1, range(3)), month(1, "n/a", [3]))
    assert declined(live, months.run("more", month(1, 5, [3]))) == REPEAT
    live.ok("errors", "l", "--discard", "--all", "--reason", "Will be sent again")
    assert declined(live, months.run("more", month(1, 5, [2, 3]))) == REPEAT
    assert (holds(months.run("more", month(1, 5, [3]))), months.total) == ([], 8)
    assert holds(months.run("again", month(1, 6, [3]))) == REPEAT
