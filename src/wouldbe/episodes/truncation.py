"""Episodes that the log's end cut off. Their later rewards are unknown, so they are refused."""

import numpy as np

from wouldbe.errors import DataError
from wouldbe.logs import Log
from wouldbe.policies.support import MAX_EXAMPLES
from wouldbe.util.wording import count, listing


def refuse_truncated(log: Log) -> None:
    if not (log.config.columns.truncated or log.as_of):  # only these two can mark one
        return
    starts = [
        c.row_index[c.truncated & (c.step == 0)] for c in log.chunks() if c.truncated is not None
    ]
    if not len(cut := np.sort(np.concatenate(starts))):
        return
    message = (
        f"The log's end cuts off {count(len(cut), 'episode')}, such as "
        f"{listing(log.unit_labels(cut[:MAX_EXAMPLES].tolist()))}. Counting them as ended would "
        "lose their later rewards, and leaving out only them would favour short episodes. Keep "
        "just the episodes that began early enough for every one to have ended; or keep the first "
        "N steps of those that began at least N steps before the end, and unmark them."
    )
    raise DataError.of("truncated", message)
