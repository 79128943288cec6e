"""The one error that users are meant to see."""


class InputError(Exception):
    """A fault in the user's input or configuration. The message names the cause and the remedy, never a person."""
