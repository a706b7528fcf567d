"""Discovery and description of new topics."""
