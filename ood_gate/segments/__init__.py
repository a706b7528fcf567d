"""The segments of a message, and the removal of those that have no topic. `segmenter.py` is the entry point."""
