"""How the form of a source or a destination is put together from those of its kinds."""
