"""What such a delta gives its target, once its packages have run."""
