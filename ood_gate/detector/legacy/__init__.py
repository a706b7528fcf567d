"""Run-time support for gates saved in old formats. None of it affects a gate that was fitted by this version.

`persistence.migrations` converts a gate on loading, and keeps its verdicts. This package has the rest: what a migration
cannot reconstruct, and what would change those verdicts.
"""
