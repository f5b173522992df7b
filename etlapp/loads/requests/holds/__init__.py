"""Why a request is held, and the remedies that settle the cause."""
