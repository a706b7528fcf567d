"""The 12-dataset study of Pokharel and Agrawal (*SEM 2023)."""
