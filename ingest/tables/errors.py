class TableError(ValueError):
    """A file that cannot be read. The message is for the person who saved it."""


class Ambiguous(TableError):
    """A value with two readings, where nothing else in the file decides between them."""


class TooLarge(TableError):
    """A file past a limit."""
