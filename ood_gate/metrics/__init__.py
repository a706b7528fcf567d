"""Two-sample metrics: the `evaluate` modules, over `compute` (texts or vectors), over `distances` (vectors).

Each `evaluate` module has its own file, because `evaluate` loads the first metric class in a file. Import nothing
here: the gate imports `distances`, and must not import `evaluate` with it.
"""
