"""Lexical processing of texts: normalization, terms, n-grams, spelling and keywords."""
