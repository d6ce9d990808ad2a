"""What runs on the unit when the bundle is called. It has only the standard library."""


class Failure(Exception):
    """Its text is for the user."""
