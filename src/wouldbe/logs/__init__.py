"""From the user's files to chunks."""

from wouldbe.logs.log import Log
from wouldbe.logs.opening import open_log, preview, read_table

__all__ = ["Log", "open_log", "preview", "read_table"]
