"""Runs that change no data: samples, simulations, source checks, forecasts and verifications."""
