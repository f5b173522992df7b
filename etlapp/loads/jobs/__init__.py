"""The queue: how work reaches a worker, and what happens when one dies."""
