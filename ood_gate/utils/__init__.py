"""Input validation, concurrency and other helpers with no statistical content."""
