"""Saved gates: the schema, migrations from older formats, and storage in a directory or a Hub repository."""
