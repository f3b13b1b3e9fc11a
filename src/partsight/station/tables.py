"""What the tables of station.toml and setup.toml have in common."""

from typing import Annotated

from pydantic import ConfigDict, Field

from partsight.tasks.settings import AnyCase

Port = Annotated[int, Field(ge=0, le=65535)]


class Table(AnyCase):
    """A table that cannot be changed, and refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
