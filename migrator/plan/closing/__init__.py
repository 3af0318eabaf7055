"""Find the commands that a report closes with, and plan each so that what it says is exact."""
