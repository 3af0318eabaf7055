"""Data only: formats, compiler facts, helper templates and one file a rule."""
