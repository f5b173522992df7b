"""The editors of routines and libraries, with Run on sample."""
