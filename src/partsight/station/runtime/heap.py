"""Giving a lesson's working memory back. glibc would keep it, once for each thread that ever taught."""

import ctypes
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Make all threads allocate from one heap. Call it before any is started."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


def return_free_memory() -> None:
    """Hand freed memory back to the operating system."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
