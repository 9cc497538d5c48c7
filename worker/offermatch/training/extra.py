"""Says how to install what only training needs."""

from collections.abc import Iterator
from contextlib import contextmanager

from offermatch.errors import OffermatchError


@contextmanager
def needing_train_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise OffermatchError(
            f"{error.name} is not installed: run `pip install '.[train]'` in offermatch's folder"
        ) from error
