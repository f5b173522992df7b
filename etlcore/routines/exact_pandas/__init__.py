"""Makes ordinary pandas code exact on Arrow columns. Only the sandbox imports this."""
