"""The error that the command line shows as one line, without a traceback."""


class UserError(Exception):
    """Something the user can put right. The message names the cause."""
