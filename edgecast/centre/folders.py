"""Where a site's copy is. A site's name is text, and never a path."""

import hashlib
import re
from pathlib import Path

_LONGEST_BYTES = 200
_SPECIAL = re.compile(r"^[.-]|[%/\\\x00-\x1f\x7f]")  # names that begin with a dot are the centre's own


def folder_of(store: Path, site: str) -> Path:
    name = _SPECIAL.sub(lambda found: f"%{ord(found[0]):02X}", site).encode()
    if len(name) > _LONGEST_BYTES:
        name = name[:100] + b"%" + hashlib.sha256(name).hexdigest().encode()
    return store / name.decode(errors="ignore")
