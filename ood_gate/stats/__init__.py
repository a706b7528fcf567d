"""Statistical tests and estimators, independent of encoders and models."""
