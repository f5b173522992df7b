"""The icon of each kind of object in a graph."""

ICONS = {
    "sources": "file-input",
    "infosources": "split",
    "stores": "database",
    "destinations": "send",
    "transformations": "workflow",
    "loads": "play",
}
