"""Putting things into words for a log or a terminal."""


def printable(text: str, longest: int = 1000) -> str:
    """Topics and payloads are a stranger's text, and must not start a log line or drive a terminal."""
    text = text[:longest]
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)


def duration(seconds: float) -> str:
    for unit, length in ("days", 86400), ("h", 3600), ("min", 60):
        if seconds >= 2 * length:
            return f"{round(seconds / length, 1):g} {unit}"
    return f"{seconds:.0f} s"
