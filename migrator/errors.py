"""The one exception that reaches users, and the words for any other."""


class MigrationError(Exception):
    """Bad usage, bad configuration or an I/O failure. The message is one line for a person."""


def described(error: Exception) -> str:
    """Name an unexpected error and the place in the tool that raised it, in one line."""
    frame = error.__traceback__
    while frame and frame.tb_next:
        frame = frame.tb_next
    place = f"{frame.tb_frame.f_globals.get('__name__')}:{frame.tb_lineno}" if frame else "?"
    last = str(error).strip().rpartition("\n")[2]
    return f"{type(error).__name__} in {place}: {last}"
