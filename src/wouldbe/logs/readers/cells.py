"""Chooses how to read each column of text, from every one of its cells."""

from dataclasses import dataclass

from wouldbe.config.sources import SourceSettings
from wouldbe.errors import DataError
from wouldbe.logs.database import Database

HEAD_ROWS = 500
DECIMAL_MARK = "decimal_mark"  # the check that fails when a file leaves it in doubt
POINT, COMMA = "as_point_number", "as_comma_number"
MONTH_FIRST, DAY_FIRST = "as_month_first", "as_day_first"


@dataclass
class Readings:
    """Of the table `cells`. A reading is a function of a cell, as in sql/readings.sql."""

    database: Database
    columns: list[str]
    filled: list[str]  # the columns that hold any value
    pending: set[str]
    chosen: dict[str, str]

    def fitting(self, reading: str, columns: set[str], rival: str | None = None) -> set[str]:
        """The columns whose every cell is a gap or has that reading (and the rival's agrees)."""
        for limit in (HEAD_ROWS, None):  # the first rows rule out most, cheaply
            if columns:
                values = {"columns": columns, "reading": reading, "rival": rival, "limit": limit}
                columns = columns - {name for (name,) in self.database.run("misfits", **values)}
        return columns

    def choose(self, reading: str, columns: set[str]) -> None:
        self.chosen |= dict.fromkeys(columns, reading)
        self.pending = self.pending - columns

    def choose_either(self, first: str, second: str, setting: str | None) -> set[str]:
        """Columns that fit both follow the file's other columns. Returns those left in doubt."""
        if setting:
            self.choose(setting, self.fitting(setting, self.pending))
            return set()
        firsts, seconds = self.fitting(first, self.pending), self.fitting(second, self.pending)
        both = firsts & seconds
        self.choose(first, firsts - both | self.fitting(first, both, rival=second))
        self.choose(second, seconds - both)
        if bool(firsts - both) != bool(seconds - both):
            self.choose(first if firsts - both else second, both)
        return both & self.pending


def choose_readings(
    database: Database, file: str, settings: SourceSettings, delimiter: str | None
) -> Readings:
    types = database.types("cells")
    [counts] = database.run("count_filled")
    filled = [name for name, count in zip(types, counts, strict=True) if count]
    text = {name for name in filled if types[name] == "VARCHAR"}
    readings = Readings(database, list(types), filled, text, {})
    readings.choose("as_integer", readings.fitting("as_integer", readings.pending))

    mark = {".": POINT, ",": COMMA, None: None}[settings.decimal] if delimiter else POINT
    doubtful = readings.choose_either(POINT, COMMA, mark)
    if delimiter != ";":
        readings.choose(POINT, readings.fitting("as_plain_number", doubtful))
    if doubtful := doubtful & readings.pending:
        message = (
            f"Column {min(doubtful)!r} of {file} holds numbers such as 1.234 or 1,234, where the "
            'mark may be a decimal or a thousands separator. Set decimal: "." or decimal: ",".'
        )
        raise DataError.of(DECIMAL_MARK, message)

    for reading in ("as_boolean", "as_date", "as_time"):
        readings.choose(reading, readings.fitting(reading, readings.pending))
    # Dates left in doubt stay text, and are refused only if the config uses them as times.
    order = {True: DAY_FIRST, False: MONTH_FIRST, None: None}[settings.day_first]
    readings.choose_either(MONTH_FIRST, DAY_FIRST, order)
    readings.choose("nfc_normalize", readings.pending)  # macOS saves é as e and an accent
    return readings
