"""With estimated propensities: how much hidden confounding would overturn a gain."""

import numpy as np

from wouldbe.inference.confounding import LARGEST_ODDS, Exposure, odds_to_overturn, worst_shift
from wouldbe.result import Reason, TableData
from wouldbe.util.wording import number

ODDS = (1.0, 1.1, 1.25, 1.5, 2.0, 3.0, 5.0)


def hidden_confounding(gain: float, exposure: Exposure) -> tuple[float, Reason, TableData]:
    weight, residual = exposure
    odds = odds_to_overturn(gain, weight, residual)
    size = number(odds) if np.isfinite(odds) else f"more than {LARGEST_ODDS:g}"
    message = (
        "The gain's sign could be overturned by a hidden factor that changes the odds of the "
        f"logged action by a factor of {size}."
    )
    bounds = {
        "odds_ratio": ODDS,
        "least_gain": [gain - worst_shift(each, weight, -residual) for each in ODDS],
        "most_gain": [gain + worst_shift(each, weight, residual) for each in ODDS],
    }
    return odds, Reason(code="hidden_confounding", message=message), TableData.of_columns(bounds)
