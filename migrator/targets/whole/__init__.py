"""Judge a conversion with what surrounds it: what it is given, and what becomes of its result."""
