"""Checks that fixed-width text is where its positions say."""
