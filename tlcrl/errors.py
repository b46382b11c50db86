"""Errors that are shown to the user as a message, without a traceback."""


class UserError(Exception):
    """Something the user can mend. The message names the cause and what to do."""


class DamagedError(UserError):
    """A stored file is missing, cut short or altered. The message names it, and other runs are not concerned."""


def in_words(error: Exception) -> str:
    return str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
