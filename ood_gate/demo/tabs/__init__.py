"""Each tab's widgets, and the jobs that they start."""
