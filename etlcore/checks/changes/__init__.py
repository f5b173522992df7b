"""The parts of the comparison in `outdating.py`: what a change of definitions does to a result."""
