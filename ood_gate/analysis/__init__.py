"""Computation of the findings that the report, the command line and the demo present."""
