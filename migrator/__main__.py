"""`python -m migrator` runs the command."""

from migrator.cli import run

run()
