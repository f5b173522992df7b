"""Reading other stores from a formula: by a key, or for the meaning of a code."""
