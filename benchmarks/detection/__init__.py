"""OOD detection quality of the gate and its peers."""
