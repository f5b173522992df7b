"""What a grid of cells shows to a person: its sheets, its header, merged cells and number formats."""
