"""A reversal that a file, a table or an extractor brings takes back what its record has booked."""
