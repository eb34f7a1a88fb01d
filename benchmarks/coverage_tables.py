"""What the trials of one world come to: error rates, power, accuracy, and what each term adds."""

from dataclasses import replace

import numpy as np

TAIL = 0.025
MOST_MISSED, MOST_MISSED_IN_ALL = 0.04, 0.07  # by one end and by both, for a method to be valid
PEERS = {"Normal DR": "normal", "Cressie-Read": "cressie_read", "Log smoothing": "smoothing"}
WITHOUT = {
    "Nothing": {},
    "Pooled skew": {"pooled_slope": -1e300},  # leaves the sandwich's own
    "Unseen events": {"event": 0.0},
    "Room": {"room": 0.0},
}


def errors(runs):
    """A withheld interval does not miss; the next table charges for it."""
    low, high = runs.gain_low > runs.true_gain, runs.gain_high < runs.true_gain
    normal = (runs.normal_low > runs.true_gain) | (runs.normal_high < runs.true_gain)
    value = (runs.value_low > runs.true_value) | (runs.value_high < runs.true_value)
    widths = (runs.gain_high - runs.gain_low) / (runs.normal_high - runs.normal_low)
    return {
        "Runs": len(runs),
        "Lower end": f"{low.mean():.1%}",
        "Upper end": f"{high.mean():.1%}",
        "Either": f"{(low | high).mean():.1%}",
        "Value": f"{value.mean():.1%}" if runs.true_value.notna().all() else "",
        "Normal interval": f"{normal.mean():.1%}",
        "Width": f"{widths.median():.2f}",
    }


def rows_needed(runs, low):
    """For the lower end to clear a bar one true gain below the truth in 80% of runs.

    The distance from the truth is taken to shrink as the root of the rows.
    """
    distance = (runs.true_gain - low.astype(float)).fillna(np.inf).quantile(0.8, "higher")
    return runs.rows.mean() * (max(distance, 0) / runs.true_gain.mean()) ** 2


def power(runs):
    ours, row, valid = rows_needed(runs, runs.gain_low), {}, []
    if "release_low" in runs:
        tried = runs[runs.release_verdict.notna()]
        row["0.1.0"] = _rounded(rows_needed(tried, tried.release_low))
    row["wouldbe"] = _rounded(ours)
    for name, key in PEERS.items():
        if (low := runs.get(f"{key}_low")) is not None:
            high = runs.get(f"{key}_high", np.inf)
            missed = (low > runs.true_gain).mean(), (runs.true_gain > high).mean()
            is_valid = max(missed) <= MOST_MISSED and sum(missed) <= MOST_MISSED_IN_ALL
            valid += [rows_needed(runs, low)] * bool(is_valid)
            row[name] = _rounded(valid[-1]) if is_valid else "invalid"
    return row | {
        "Over the best": f"{ours / min(valid):.2f}" if valid else "",
        "Gated": f"{runs.gates.astype(bool).mean():.0%}",
    }


def accuracy(runs):
    """The value's RMSE, over the least among IPS, SNIPS, DR and Cressie-Read."""
    names = [name for name in ("ips", "snips", "dr", "cressie_read") if name in runs]
    estimates = runs[["value_estimate", *names]].astype(float)
    rmse = (estimates.sub(runs.true_value, axis=0) ** 2).mean() ** 0.5
    ratio = rmse.value_estimate / rmse[names].min()
    return {"RMSE": f"{ratio:.2f}" if np.isfinite(ratio) else ""}


def misses_without(runs, zeroed):
    """The worse end's miss rate, once a term of the allowance is taken out."""

    def interval(gain):
        low, high = (
            e._replace(allowance=e.allowance._replace(**zeroed)) for e in (gain.low, gain.high)
        )
        return replace(gain, low=low, high=high).interval(TAIL)

    low, high = np.array([interval(gain) for gain in runs.gain]).T
    return max((low > runs.true_gain).mean(), (high < runs.true_gain).mean())


def _rounded(rows):
    return f"{float(f'{rows:.2g}'):,.0f}" if np.isfinite(rows) else "never"
