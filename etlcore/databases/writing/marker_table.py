"""The table in which a destination's database notes the requests that it has committed."""

MARKER_TABLE = "loadlight_published"
