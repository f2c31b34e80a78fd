"""The parts of a report, from which every format is written."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

_WHOLE_PART = re.compile(r"([≤>] )?[-+±]?\d[\d,]*+(?! [(a-z])")  # "2 of 5" is a phrase, with no point to align


class Bold(str):
    """A cell that is set in bold."""


@dataclass(frozen=True, kw_only=True)
class Table:
    title: str
    caption: str
    headers: list[str]
    groups: dict[str, list[list[str]]]  # rows of cells by heading
    attached: Sequence[str] = ()  # headers that stay beside the column before them when the table is too wide
    numeric: bool = True  # whether the cells after each row's label are figures

    @property
    def rows(self) -> list[list[str]]:
        return list(chain(*self.groups.values()))

    @cached_property
    def padded(self) -> dict[str, list[list[tuple[str, str]]]]:
        """Each cell with the text whose width, left blank after it, brings a right-aligned column's points in line."""
        pads = [_pads(set(column)) if self.numeric else {} for column in zip(*self.rows, strict=True)]
        pads[0] = {}
        return {
            heading: [[(cell, each.get(cell, "")) for cell, each in zip(row, pads, strict=True)] for row in rows]
            for heading, rows in self.groups.items()
        }

    def blocks(self, widths: Sequence[float], room: float) -> list[list[int]]:
        """The columns in blocks that fit the room, each after the labels."""
        units: list[list[int]] = []
        for index, header in enumerate(self.headers[1:], 1):
            if header in self.attached and sum(widths[each] for each in [0, *units[-1], index]) <= room:
                units[-1].append(index)
            else:
                units.append([index])
        blocks = [[0, *units[0]]]
        for unit in units[1:]:
            if sum(widths[each] for each in blocks[-1] + unit) > room:
                blocks.append([0])
            blocks[-1] += unit
        return blocks


def _pads(cells: set[str]) -> dict[str, str]:
    """What each figure lacks of the longest text that follows a whole part."""
    tails = {cell: cell[whole.end() :] for cell in cells if (whole := _WHOLE_PART.match(cell))}
    longest = max(sorted(tails.values()), key=len, default="")
    return {cell: longest[len(tail) :] for cell, tail in tails.items()}


class Image(NamedTuple):
    name: str  # of its files in figures/
    description: str
    png: bytes


@dataclass(frozen=True, kw_only=True)
class Section:
    title: str
    points: Sequence[str] = ()
    images: Sequence[Image] = ()
    text: str = ""
    commands: Sequence[str] = ()
    tables: Sequence[Table] = ()

    def __bool__(self) -> bool:
        return any((self.points, self.images, self.commands, self.tables))
