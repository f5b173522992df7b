"""Runs one package through a load's filter, routines and rules."""
