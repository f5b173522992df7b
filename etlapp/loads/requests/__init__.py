"""A request's life: starting it, its states and messages, its pointer, and what people do to it."""
