"""The times that a schedule names."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim

from etlcore.definitions.schedules import Schedule

NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
HOURS_A_DAY = 24


def expression(schedule: Schedule) -> str:
    return NICKNAMES.get(schedule.cron.strip().lower(), schedule.cron)


def in_words(schedule: Schedule) -> str:
    return CronSim(expression(schedule), datetime.now(UTC)).explain()


def times_after(schedule: Schedule, moment: datetime) -> Iterator[datetime]:
    """In UTC and rising. What runs every hour keeps its pace through a clock change.

    Any other schedule follows the wall clock: a skipped time runs as the gap ends, and a repeated one the
    first time round. cronsim does so only where neither minute nor hour starts with "*".
    """
    zone = ZoneInfo(schedule.time_zone)
    local = moment.astimezone(zone)
    wall_times = CronSim(expression(schedule), local.replace(tzinfo=None))
    is_hourly = len(wall_times.hours) == HOURS_A_DAY
    if is_hourly:
        minutes, _, *days = expression(schedule).split()
        times: Iterator[datetime] = CronSim(" ".join([minutes, "*", *days]), local)
    else:
        times = (_first_shown(wall_time, zone) for wall_time in wall_times)
    latest = moment.astimezone(UTC)
    for time in times:
        if time.astimezone(UTC) > latest:
            latest = time.astimezone(UTC)
            yield latest


def _first_shown(wall_time: datetime, zone: ZoneInfo) -> datetime:
    """When the zone's clocks first show this time or a later one."""
    while (time := wall_time.replace(tzinfo=zone, fold=0)).astimezone(UTC).astimezone(zone) != time:
        wall_time += timedelta(minutes=1)
    return time
