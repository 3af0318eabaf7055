"""Build a graph from a function's syntax. Nothing else walks statements to learn what they do."""
