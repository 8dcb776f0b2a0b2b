"""Keeps small matrix products on one thread.

They gain nothing from more, and on a busy machine the waiting threads cost many times the work.
"""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

# Finding the libraries takes milliseconds, so it is done once.
_controller = cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[Any]:
    return _controller().limit(limits=1, user_api="blas")
