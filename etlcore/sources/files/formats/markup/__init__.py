"""Spreadsheets that are written as markup: HTML, MHTML and XML Spreadsheet 2003."""
