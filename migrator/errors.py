"""The one exception that reaches users."""


class MigrationError(Exception):
    """Bad usage, bad configuration or an I/O failure. The message is one line for a person."""
