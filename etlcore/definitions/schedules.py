from etlcore.definitions.base import Spec


class Schedule(Spec):
    shorthand = "cron"

    cron: str
    time_zone: str = "UTC"
