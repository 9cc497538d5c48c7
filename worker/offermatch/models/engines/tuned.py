"""Where the results of `offermatch model tune` are kept."""

import logging
import platform
from pathlib import Path
from typing import Literal

import xxhash
from pydantic import ValidationError

from offermatch.models.engines import driver
from offermatch.models.engines.plan import Plan, usable_cores
from offermatch.models.manifest import Manifest
from offermatch.records import Record
from offermatch.settings import Settings
from offermatch.settings.models import Goal

log = logging.getLogger(__name__)


class Tuning(Record):
    format_version: Literal[1] = 1
    best: dict[Goal, Plan]


def cache_folder(settings: Settings) -> Path:
    return settings.engine_cache or settings.state_folder / "engines"


def cores_for(settings: Settings) -> int:
    return max(1, usable_cores() // settings.processes)


def tuning_path(manifest: Manifest, settings: Settings) -> Path:
    """A result holds for any model of the same dimensions on the same kind of hardware."""
    gpu = None if settings.device == "cpu" else driver.gpu_name()
    facts = (manifest.shape.model_dump_json(), platform.machine(), cores_for(settings), gpu)
    return cache_folder(settings) / f"tuning-{xxhash.xxh3_64_hexdigest(repr(facts).encode())}.json"


def tuned_plan(manifest: Manifest, settings: Settings) -> Plan | None:
    path = tuning_path(manifest, settings)
    try:
        return Tuning.model_validate_json(path.read_bytes()).best.get(settings.tuned_for)
    except FileNotFoundError:
        return None
    except (OSError, ValidationError):
        log.warning("ignoring %s, which cannot be read: run `offermatch model tune` again", path)
        return None
