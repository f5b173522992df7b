from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from zoneinfo import available_timezones

from cronsim import CronSim, CronSimError

from etlcore.definitions.cron import expression
from etlcore.definitions.parts import Path
from etlcore.definitions.schedules import Schedule
from etlcore.errors import Problem, suggestion

MAX_CRON_LENGTH = 500
CRON_HELP = 'Give minute, hour, day of month, month and day of week, as "30 2 * * MON-FRI".'


def check_schedule(path: Path, schedule: Schedule | None) -> Iterator[Problem]:
    if schedule is None:
        return
    if fault := _fault_in_cron(expression(schedule)):
        yield Problem((*path, "cron"), f'"{schedule.cron[:60]}" {fault} {CRON_HELP}')
    if schedule.time_zone not in time_zones():
        by_city = {zone.rpartition("/")[2].casefold(): zone for zone in time_zones()}
        meant = by_city.get(schedule.time_zone.replace(" ", "_").casefold(), schedule.time_zone)
        remedy = suggestion(meant, time_zones()) or ' Name one such as "Europe/Berlin".'
        yield Problem((*path, "time_zone"), f'There is no time zone "{schedule.time_zone[:60]}".{remedy}')


@cache
def time_zones() -> list[str]:
    # These two differ from one computer to the next.
    return sorted(available_timezones() - {"localtime", "Factory"})


def _fault_in_cron(cron: str) -> str:
    if len(cron) > MAX_CRON_LENGTH:
        return f"is longer than {MAX_CRON_LENGTH} characters."
    # A sixth field means seconds to some programs and the year to others.
    if (count := len(cron.split())) != 5:
        return f"has {count} field{'' if count == 1 else 's'}, not 5."
    try:
        next(CronSim(cron, datetime.now(UTC)))
    except CronSimError as error:
        return f"has a {str(error).lower().replace('-', ' ')}."
    except (AssertionError, TypeError):  # cronsim's answer to mixtures such as "5L/2".
        return "has a bad day of week."
    except StopIteration:
        return "names a day that never comes."
    return ""
