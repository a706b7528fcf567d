"""Speed, as ratios to the peers within one run."""
