"""Gives each worker on a machine a folder of its own for its local state."""

import fcntl
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


@contextmanager
def claimed_folder(root: Path) -> Iterator[Path]:
    """The first folder under `root` that no running worker holds, with what it held last time.

    The store never waits for the disk, so its files outlive a killed process but perhaps not a
    power cut. A folder left in use by an earlier boot is therefore emptied.
    """
    root.mkdir(parents=True, exist_ok=True, mode=0o700)
    for slot in count():
        with (root / f"{slot}.lock").open("a+") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            folder = root / str(slot)
            boot = _BOOT_ID.read_text() if _BOOT_ID.exists() else uuid.uuid4().hex
            lock.seek(0)
            if lock.read() not in ("", boot) and folder.exists():
                shutil.rmtree(folder)
            folder.mkdir(exist_ok=True, mode=0o700)
            lock.truncate(0)
            lock.write(boot)
            lock.flush()
            os.fsync(lock.fileno())
            yield folder
            for path in folder.iterdir():
                with path.open("rb") as file:
                    os.fsync(file.fileno())
            lock.truncate(0)
            return
