"""The retrieval index and its snapshot."""

from pydantic import BaseModel


class CatalogueSettings(BaseModel):
    pass
