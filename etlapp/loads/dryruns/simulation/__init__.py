"""Running a load with its drafts."""
