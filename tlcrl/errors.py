"""Errors that are shown to the user as a message, without a traceback."""


class UserError(Exception):
    """Something the user can mend. The message names the cause and what to do."""
