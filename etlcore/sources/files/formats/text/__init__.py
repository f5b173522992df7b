"""What all text formats share: the code page, whole lines, and the end of the text."""
