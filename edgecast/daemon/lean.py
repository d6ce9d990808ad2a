"""Keeps out of the daemon's memory what its libraries import but, as it uses them, never call."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

# Their importers do without them: sqlite-utils, NumPy and shutil. pandas alone would double the memory.
OPTIONAL = ("pandas", "ctypes", "bz2", "lzma")
# For paho's proxies and sqlite-utils' recipes.
DEFERRED = ("urllib.request", "dateutil.parser")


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


def spare_imports() -> None:
    """To be called before the libraries are imported."""
    for name in OPTIONAL:
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]
    for name in DEFERRED:
        package, _, module = name.rpartition(".")
        setattr(import_module(package), module, sys.modules.setdefault(name, _Deferred(name)))
