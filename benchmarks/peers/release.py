"""Another release's lower end of the gain, for each pickled log. Runs in that release's Python."""

import json
import sys

import pandas as pd

import wouldbe


def lower_end(path):
    log, config = pd.read_pickle(path)
    config["policies"]["candidate"].pop("held_out", None)
    try:
        policy = wouldbe.evaluate(log, config).policies["candidate"]
    except wouldbe.DataError:
        return None, "refused"
    return next(iter(policy.metrics.values())).gain.low, policy.verdict


if __name__ == "__main__":
    json.dump([lower_end(path) for path in sys.argv[1:]], sys.stdout)
