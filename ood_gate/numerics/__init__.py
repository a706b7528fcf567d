"""Linear algebra, clustering and regression on arrays."""
