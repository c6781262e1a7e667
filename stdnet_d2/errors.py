"""The error that users can act on."""


class InputError(ValueError):
    """A fault in a user's file, config or argument. The message names the place and the cause."""
