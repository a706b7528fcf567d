"""Sequential drift detection."""
