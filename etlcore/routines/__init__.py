"""Routines as their authors see them: `ctx`, its helpers, exact pandas, and the checks of their code."""
