"""Drift tests by period and segment."""
