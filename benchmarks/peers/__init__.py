"""The ledger job as a capable user would write it without Loadlight."""
