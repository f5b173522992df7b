"""The JSON API. Its operations call the same functions as the pages and the commands."""
