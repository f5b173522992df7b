"""One module for each file format, and the parts that the formats share."""
