"""What the models were given, in order. With the snapshot before it, that is their exact state."""

import zlib
from collections.abc import Iterator, Mapping

import msgspec

from edgecast.engine.records import Values, ValuesByStart


class Sealed(msgspec.Struct, array_like=True, tag=0):
    origin: int
    values: dict[str, Values]


class Late(msgspec.Struct, array_like=True, tag=1):
    values: ValuesByStart


Entry = Sealed | Late
_DECODER: msgspec.msgpack.Decoder[Entry] = msgspec.msgpack.Decoder(Entry)


def encoded(entry: Entry) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(entry, enc_hook=float), 1)  # for the checksum too


def entries_after(serial: int, journal: Mapping[int, bytes]) -> Iterator[Entry]:
    """Up to the first that is missing or damaged."""
    while (serial := serial + 1) in journal:
        try:
            yield _DECODER.decode(zlib.decompress(journal[serial]))
        except (zlib.error, msgspec.DecodeError, UnicodeDecodeError):
            return
