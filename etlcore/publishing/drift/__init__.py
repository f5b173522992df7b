"""Finding the rows by which a target would come to differ from a full load."""
