"""Fixed-width text, and the checks that it is where its positions say."""
