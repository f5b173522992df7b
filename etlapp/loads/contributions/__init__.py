"""Deltas from stores: keeping what each record has given, reworking records, and taking rows back."""
