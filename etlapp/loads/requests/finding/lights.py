"""The lights by which pages show and count requests. One that was deleted on purpose is no failure."""

from etlapp.loads.models import Light, State

DELETED = "deleted"


def shown_light(state: str) -> str:
    return DELETED if state == State.DELETED else State(state).light.value


# The most urgent first.
STATES_BY_LIGHT = {
    str(light): [state for state in State if shown_light(state) == light]
    for light in (Light.RED, Light.YELLOW, Light.RUNNING, Light.GREEN, DELETED)
}
