"""Small floats."""
