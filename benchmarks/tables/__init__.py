"""The tables in docs/benchmarks and the README's headline figures, generated from the result files."""
