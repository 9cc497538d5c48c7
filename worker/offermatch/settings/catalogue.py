"""The retrieval index and its snapshot."""

from pathlib import Path

from pydantic import BaseModel, Field


class CatalogueSettings(BaseModel):
    snapshots: bool = Field(
        default=True,
        description="Keep the catalogue on local disk, so that a restart reads only what changed.",
    )
    snapshot_dir: Path | None = Field(
        default=None,
        description="Folder for catalogue snapshots; by default `catalogue` in the state folder. "
        "Workers that share it share the catalogue's memory.",
    )
    snapshot_interval_s: float = Field(
        default=300, gt=0, description="How often a running worker renews its snapshot."
    )
