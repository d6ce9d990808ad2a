"""The ids of the latest vehicles, as short digests in small rows, so that a commit rewrites only one."""

from hashlib import blake2b

DIGEST_BYTES = 8
ROW_BYTES = 64 * DIGEST_BYTES
MAX_IDS = 65_536


def digest(detector: str, vehicle: bytes) -> bytes:
    return blake2b(detector.encode() + b"\0" + vehicle, digest_size=DIGEST_BYTES).digest()


class SeenIds:
    """Searching half a megabyte of bytes is quick, and a set would need ten times the memory."""

    def __init__(self, rows: dict[int, bytes]) -> None:
        self._first = min(rows, default=0)
        numbers = range(self._first, max(rows, default=-1) + 1)
        # A lost row is padded, so that the others keep their numbers.
        padded = [rows.get(number, b"").ljust(ROW_BYTES, b"\0") for number in numbers[:-1]]
        self._digests = bytearray().join([*padded, rows[numbers[-1]] if rows else b""])
        self._changed: set[int] = set()

    def __contains__(self, one: bytes) -> bool:
        return one in self._digests

    def add(self, one: bytes) -> None:
        self._changed.add(self._first + len(self._digests) // ROW_BYTES)
        self._digests += one
        if len(self._digests) > MAX_IDS * DIGEST_BYTES + 16 * ROW_BYTES:
            del self._digests[: 16 * ROW_BYTES]  # many rows at once touch no more pages than one
            self._changed.update(range(self._first, self._first + 16))
            self._first += 16

    def changes(self) -> dict[int, bytes | None]:
        changed, self._changed = self._changed, set()
        return {number: self._row(number - self._first) for number in changed}

    def _row(self, place: int) -> bytes | None:
        return bytes(self._digests[place * ROW_BYTES : (place + 1) * ROW_BYTES]) if place >= 0 else None
