"""From samples and weights to max-sum problems."""
