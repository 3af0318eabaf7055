"""The last step of a plan: say what became of each target, and why."""
