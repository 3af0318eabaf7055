"""Patches, reports, verification, and the one place that writes to the user's tree."""
