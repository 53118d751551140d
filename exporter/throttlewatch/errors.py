class UserError(Exception):
    """A failure that the user can mend. Its message is one line: the cause, then the fix."""
