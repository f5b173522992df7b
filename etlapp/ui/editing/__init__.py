"""What the workbench's forms and the editors of routines and libraries share."""
