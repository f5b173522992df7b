"""Looks into a workbook for what its reader hides: its true size, and cells that show an error."""
