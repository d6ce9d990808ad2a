"""The ids of the latest vehicles, as short digests in small rows, so that a commit rewrites only one."""

from hashlib import blake2b

DIGEST_BYTES = 8
ROW_BYTES = 24 * DIGEST_BYTES  # larger rows spill onto further pages
ROWS_DROPPED = 64  # at a time, which touches fewer pages than one by one
MAX_IDS = 65_536


def digest(detector: str, vehicle: bytes) -> bytes:
    return blake2b(detector.encode() + b"\0" + vehicle, digest_size=DIGEST_BYTES).digest()


class SeenIds:
    """Plain bytes, in order of arrival and again by first byte: a set would need five times the memory."""

    def __init__(self, rows: dict[int, bytes]) -> None:
        self._first = min(rows, default=0)
        numbers = range(self._first, max(rows, default=-1) + 1)
        # A lost row is padded, so that the others keep their numbers.
        padded = [rows.get(number, b"").ljust(ROW_BYTES, b"\0") for number in numbers[:-1]]
        self._digests = bytearray().join([*padded, rows[numbers[-1]] if rows else b""])
        self._by_first = [bytearray() for _ in range(256)]
        for at in range(0, len(self._digests), DIGEST_BYTES):
            self._by_first[self._digests[at]] += self._digests[at : at + DIGEST_BYTES]
        self._changed: set[int] = set()

    def __contains__(self, one: bytes) -> bool:
        return one in self._by_first[one[0]]

    def add(self, one: bytes) -> None:
        self._changed.add(self._first + len(self._digests) // ROW_BYTES)
        self._digests += one
        self._by_first[one[0]] += one
        dropped = ROWS_DROPPED * ROW_BYTES
        if len(self._digests) > MAX_IDS * DIGEST_BYTES + dropped:
            for first in self._digests[:dropped:DIGEST_BYTES]:
                del self._by_first[first][:DIGEST_BYTES]
            del self._digests[:dropped]
            self._changed.update(range(self._first, self._first + ROWS_DROPPED))
            self._first += ROWS_DROPPED

    def changes(self) -> dict[int, bytes | None]:
        changed, self._changed = self._changed, set()
        return {number: self._row(number - self._first) for number in changed}

    def _row(self, place: int) -> bytes | None:
        return bytes(self._digests[place * ROW_BYTES : (place + 1) * ROW_BYTES]) if place >= 0 else None
