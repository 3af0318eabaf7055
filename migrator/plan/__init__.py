"""Choose targets and rewrites, run the rules, and return the migration as a value."""
