"""One pass over a sheet for what its reader does not give: its true size, number formats and hidden rows."""
