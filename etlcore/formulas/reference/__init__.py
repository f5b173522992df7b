"""Currencies, units, languages and fiscal variants: the built-in stores, and what reads them."""
