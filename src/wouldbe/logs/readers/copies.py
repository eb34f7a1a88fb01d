"""Finds files that hold the same rows, however each was named, packed or saved."""

from collections import Counter, defaultdict
from dataclasses import replace
from uuid import uuid4

from wouldbe.logs.database import Database
from wouldbe.logs.parts import Part, column_key, unread
from wouldbe.logs.union import Union

CHANCE_ROWS = 20  # shorter files, and files of one row over and over, can be equal by chance


def without_copies(database: Database, parts: list[Part]) -> list[Part]:
    """A copy gives no rows. Where equal files may both be meant, both are read, with a note."""
    lengths = Counter(part.rows for part in parts)
    # Of two equal files, the one in key=value folders says more.
    places = [place for place, part in enumerate(parts) if part.rows and lengths[part.rows] > 1]
    places.sort(key=lambda place: -len(parts[place].partitions))
    if not places:
        return parts
    union = Union(database, [replace(parts[place], partitions={}) for place in places])
    union.create_view(view := f"suspects_{uuid4().hex}")
    columns = [union.spellings.get(name, name) for name in union.types]
    found = database.run("fingerprints", view=view, columns=columns, starts=union.starts)
    parts, originals = list(parts), defaultdict[object, list[Part]](list)
    for place, (fingerprint, is_varied) in zip(places, found, strict=True):
        part = parts[place]
        equals = originals[part.rows, fingerprint, frozenset(map(column_key, part.columns))]
        twins = [each for each in equals if part.partitions.items() <= each.partitions.items()]
        is_telling = is_varied and part.rows >= CHANCE_ROWS
        if twins and is_telling:
            parts[place] = unread(part.name, "copy", twins[0].name)
        elif twins or (equals and is_telling):
            parts[place] = replace(part, note=("equal", (twins or equals)[0].name))
        equals.append(part)
    return parts
