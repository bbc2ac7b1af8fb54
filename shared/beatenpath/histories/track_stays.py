"""Stay-point extraction from all training tracks, with homes and hotels flagged."""

from collections import Counter

import numpy as np
import polars as pl

from beatenpath.fixes import Fixes
from beatenpath.histories.home_detection import (
    HOME_SIGNAL_SCHEMA,
    compute_home_signals,
    detect_home_stays,
)
from beatenpath.histories.stays import find_stays
from beatenpath.reading.records import PHOTO_COLUMN, compute_dense_ranks

_STAY_SCHEMA = pl.Schema(
    {
        "person": pl.Int64(),
        "latitude": pl.Float64(),
        "longitude": pl.Float64(),
        "arrive_s": pl.Int64(),
        "leave_s": pl.Int64(),
        "at_home": pl.Boolean(),
        "row_count": pl.Int64(),
        **HOME_SIGNAL_SCHEMA,
    }
)


def extract_track_stays(rows: pl.DataFrame) -> tuple[pl.DataFrame, Counter[str]]:
    """Return the stay points of all tracks in `rows`, and the unused fix count by reason.

    The `row_count` column is the number of fixes in each stay point.
    """
    is_photo = pl.col(PHOTO_COLUMN).fill_null(False) if PHOTO_COLUMN in rows.columns else False
    fields = ("latitude", "longitude", "time_s", "accuracy_m")
    tracks = rows.select(
        pl.col(fields).cast(pl.Float64), photo=is_photo, person=compute_dense_ranks(rows["person"])
    ).sort("person", "time_s", "accuracy_m", "latitude", "longitude", "photo")
    frames = [pl.DataFrame(schema=_STAY_SCHEMA)]
    dropped: Counter[str] = Counter()
    for (person,), track in tracks.group_by("person", maintain_order=True):
        fixes = Fixes(**{name: track[name].to_numpy() for name in (*fields, "photo")})
        stays = find_stays(fixes)
        times_s = np.unique(track["time_s"].to_numpy())
        fix_counts = times_s.searchsorted(stays.leave_s, "right") - times_s.searchsorted(
            stays.arrive_s
        )
        columns = vars(stays) | {"person": np.full(len(stays), person), "row_count": fix_counts}
        columns |= compute_home_signals(fixes, stays)
        frames.append(
            pl.DataFrame({name: columns[name] for name in _STAY_SCHEMA}, schema=_STAY_SCHEMA)
        )
        dropped.update({str(reason): count for reason, count in stays.dropped.items()})
        dropped["on the move"] += max(len(track) - int(fix_counts.sum()) - stays.dropped.total(), 0)
    all_stays = pl.concat(frames)
    at_home = pl.col("at_home") | pl.Series(detect_home_stays(all_stays))
    return all_stays.drop(*HOME_SIGNAL_SCHEMA).with_columns(at_home, timed=True), dropped
