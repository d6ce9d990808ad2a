"""A long list, a page at a time."""

from collections.abc import Sequence
from typing import TypeVar

import msgspec

_T = TypeVar("_T")


class Paging(msgspec.Struct):
    page: int
    pages: int
    total: int


def page_of(items: Sequence[_T], page: int | None, size: int) -> tuple[Sequence[_T], Paging]:
    """The nearest page that exists, or all if none is asked for."""
    if page is None:
        return items, Paging(1, 1, len(items))
    pages = max(-(-len(items) // size), 1)
    page = min(max(page, 1), pages)
    return items[(page - 1) * size : page * size], Paging(page, pages, len(items))
