"""The points of a sweep and their file names."""

from __future__ import annotations

import hashlib
import itertools
import os
import re
from dataclasses import dataclass

from tool import Failure

LONGEST_NAME = 200  # leaves room for .h5.checkpoint.partial in 255 bytes
UNSAFE = re.compile(r"[^A-Za-z0-9._+-]+")


@dataclass(frozen=True)
class Point:
    name: str
    values: dict[str, str]

    def __str__(self) -> str:
        return " ".join(words_of(self.values))


def words_of(settings: dict[str, str]) -> list[str]:
    return [f"{key}={value}" for key, value in settings.items()]


def digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:10]


def split_setting(word: str) -> tuple[str, str]:
    key, equals, value = word.partition("=")
    key = key.strip().lower()
    if not equals or not re.fullmatch(r"\w+\.\w+", key, re.ASCII):
        raise Failure(f"expected section.key=value, such as data.n=100, but got '{word}'")
    if key == "output.path":
        raise Failure("a sweep sets output.path itself; choose the folder with --dir")
    return key, value


def _as_name(value: str) -> str:
    """A plain value as it is; any other shortened to plain characters, and a digest."""
    if len(value) <= 40 and not UNSAFE.search(value):
        return value
    return f"{UNSAFE.sub('_', value)[-30:]}~{digest(value)}"


def name_of(values: dict[str, str]) -> str:
    """Independent of the order of the keys and of the other points, so that a grid can grow."""
    name = ",".join(f"{key}={_as_name(values[key])}" for key in sorted(values))
    return name if len(name) <= LONGEST_NAME else f"{name[:LONGEST_NAME - 11]}~{digest(name)}"


def points_of(axes: list[tuple[str, list[str]]]) -> list[Point]:
    """Every combination. A key that is named again gains values."""
    merged: dict[str, list[str]] = {}
    for key, values in axes:
        if "" in values:
            raise Failure(f"{key} is varied over an empty value; remove the stray comma, or give "
                          "a value")
        merged[key] = list(dict.fromkeys(merged.get(key, []) + values))
    combinations = (dict(zip(merged, values)) for values in itertools.product(*merged.values()))
    return [Point(name_of(values), values) for values in combinations]
