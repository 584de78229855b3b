"""What the user said about the input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, Self


@dataclass(frozen=True)
class Flags:
    """Each is the command-line flag of its name. None leaves the choice to the reader."""

    transpose: bool = False
    header: bool | None = None
    id_column: str | None = None
    no_id_column: bool = False
    drop: Sequence[str] = ()
    skip_rows: int = 0
    skip_footer: int | None = None
    sep: str | None = None
    encoding: str = "utf-8-sig"
    decimal: str | None = None
    thousands: str | None = None
    empty_rows: Literal["skip", "keep"] | None = None

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> Self:
        return cls(
            **{each.name: options[each.name] for each in fields(cls) if each.name in options}
        )
