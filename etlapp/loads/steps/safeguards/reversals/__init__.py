"""Before images, reversals and deletions, which must take back just what was added."""
