"""Mend a conversion by the smallest proven edits of its own code."""
