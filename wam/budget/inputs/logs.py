"""Sums a log of work orders or outages by site and year."""

import numpy as np

from wam.budget.inputs.periods import in_years
from wam.core.arrays import Floats, Ints
from wam.core.errors import InputError
from wam.tables import Table

_LONGEST_SILENCE = 10  # Years. A longer one points to a mistyped date.


def yearly_sums(
    table: Table, when: int, rows: Ints, sites: Ints, figures: Floats, notes: list[str]
) -> tuple[list[str], Floats, Ints]:
    """Return the years, each site's sum in each year, and the row that adds most to each sum."""
    labels = table.texts(when)
    known = in_years(labels)
    times = np.array([known[label] for label in labels])[rows]
    dates = np.unique(times)
    if len(wrong := np.flatnonzero(~(times > 1))):
        row = rows[wrong[0]]
        raise InputError(
            table.place(row, when), f"'{labels[row]}' is no date or year. Write it as 2025-12-31."
        )
    if (longest := np.diff(dates).max(initial=0)) > _LONGEST_SILENCE:
        row = rows[np.abs(times - np.median(times)).argmax()]
        raise InputError(table.place(row, when), f"'{labels[row]}' is far from the other dates. Correct it.")
    years = np.arange(int(dates[0]), int(dates[-1]) + 1)
    sums = np.zeros((sites.max() + 1, len(years)))
    largest, order = np.zeros(sums.shape, np.int64), np.abs(figures).argsort()
    np.add.at(sums, (sites, column := times.astype(int) - years[0]), figures)
    largest[sites[order], column[order]] = rows[order]

    # By chance, a log opens with a silence of five times its mean gap less than once in a hundred.
    gap, covered = np.ptp(dates) / max(len(dates) - 1, 1), np.ones(len(years))
    for end, silence in ((0, dates[0] % 1), (-1, -dates[-1] % 1)):
        if longest and silence > max(1 / 12, min(5 * gap, 2 * longest)):
            covered[end] -= silence - gap / 2
    kept = covered >= min(0.5, covered.max())
    for year, part, keep in zip(years[covered < 1], covered[covered < 1], kept[covered < 1], strict=True):
        done = "its sums are scaled to a whole year" if keep else "that year is left out"
        notes.append(f"The log covers only {part:.0%} of {year}, so {done}.")
    return [str(year) for year in years[kept]], (sums / covered)[:, kept], largest[:, kept]
