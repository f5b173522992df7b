"""The checks over a whole request. Each holds it where its result could be wrong, or puts that right."""
