"""Excel and OpenDocument workbooks. A scan of each sheet finds what the library's reader does not give."""
