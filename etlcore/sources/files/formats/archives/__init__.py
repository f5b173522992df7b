"""ZIP archives, whose members are read like files of their own."""
