"""Keeps out of the daemon's memory what its libraries import but it does not use: about 4 MB.

Whatever is deferred or unloaded is imported again if it is called for after all.
"""

import gc
import sys
import warnings
from datetime import date
from importlib import import_module
from operator import contains
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgecast.config import Config

# Their importers do without them: sqlite-utils, NumPy and shutil. pandas alone would double the memory.
OPTIONAL = ("pandas", "ctypes", "bz2", "lzma")
# For paho's proxies and sqlite-utils' recipes.
DEFERRED = ("urllib.request", "dateutil.parser")
# Done with once the holidays have been looked up, for this many years each way.
UNLOADED = ("holidays", "dateutil")
YEARS_AROUND = 10


def load_config_leanly(path: Path) -> "Config":
    """To be called before the other libraries are imported, which then reuse the room."""
    for name in OPTIONAL:
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]
    from edgecast.config import load_config

    config = load_config(path)
    holidays, year = config.settings().holidays, date.today().year
    with warnings.catch_warnings(action="ignore"):  # some countries' tables end sooner
        for other in range(year - YEARS_AROUND, year + YEARS_AROUND + 1):
            contains(holidays, date(other, 1, 1))
    for name in [name for name in sys.modules if name.partition(".")[0] in UNLOADED]:
        del sys.modules[name]
    gc.collect()
    for name in DEFERRED:
        package, _, module = name.rpartition(".")
        setattr(import_module(package), module, sys.modules.setdefault(name, _Deferred(name)))
    return config


class _Deferred(ModuleType):
    """Gives way to the real module when something in it is asked for.

    importlib's LazyLoader would load it at the next `import` statement, which looks at `__spec__`.
    """

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name != "__path__":
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)
