"""The error that means "your input is wrong", as opposed to "our code is"."""


class InputError(ValueError):
    """Bad data or settings. The message says what arrived, what was needed and what to try."""
