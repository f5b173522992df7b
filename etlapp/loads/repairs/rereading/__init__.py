"""The records of earlier requests as the present definition of their source reads them."""
