"""The language itself: its grammar, its operators, and the terms that a formula is compiled to."""
