"""The lights by which pages show and count requests. A deleted or undone one is no failure."""

from etlapp.loads.models import Light, State

DELETED, UNDONE = TAKEN_OUT = ("deleted", "undone")


def shown_light(state: str) -> str:
    return str(state) if state in TAKEN_OUT else State(state).light.value


# The most urgent first.
STATES_BY_LIGHT = {
    str(light): [state for state in State if shown_light(state) == light]
    for light in (Light.RED, Light.YELLOW, Light.RUNNING, Light.GREEN, *TAKEN_OUT)
}
