"""What a running routine is given: `ctx`, its records and its values. Only the sandbox imports this."""
