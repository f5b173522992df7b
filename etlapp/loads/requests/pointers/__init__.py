"""Where each delta load has got to, and what people do to that."""
