"""The changes of looked-up stores, as the database lists them, and the loads that they concern."""
