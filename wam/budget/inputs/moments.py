"""Reads given means and a covariance table, in place of a history."""

from collections.abc import Sequence

import numpy as np

from wam.budget.estimation.covariance import Covariance
from wam.budget.inputs import cells
from wam.budget.inputs.aliases import SITE_COLUMNS, SUMMARY_ROW, key
from wam.budget.inputs.site_table import SiteTable, make_site_table, site_rows
from wam.budget.sites import Direction, Sites
from wam.core.arrays import Floats
from wam.core.errors import InputError, listing, suggestion
from wam.tables import Table


def read_moments(table: Table, covariances: Table, direction: Direction) -> tuple[Sites, SiteTable]:
    """Read a table with the columns `site` and `mean`, and a covariance table with the sites' names on both axes."""
    notes: list[str] = []
    if (column := table.find("mean")) is None:
        raise InputError(
            table.source,
            f"with a covariance table it needs the columns 'site' and 'mean', but has"
            f" {listing(table.columns)}. For a history, leave the covariance out.",
        )
    site_table = make_site_table(table, site_rows(table, notes), {column})
    mean = cells.matrix(table, site_table.first_rows, [column], complete=True)[:, 0]
    names = tuple(site_table.rows)
    covariance = Covariance.of_matrix(_matrix(covariances, names, table.source))
    sites = Sites(names, direction, mean, covariance, notes=tuple(notes), **site_table.facts())
    return sites, site_table


def _is_extra(label: str) -> bool:
    return label[:1] in "#" or SITE_COLUMNS.get(label) == "notes" or bool(SUMMARY_ROW.fullmatch(label))


def _matrix(table: Table, names: Sequence[str], listed_in: str) -> Floats:
    """The covariance in the order of `names`, matched by name along both axes."""

    wanted = {key(name) for name in names}
    # The names need not come first, and their own header may be anything.
    candidates = (c for c, header in enumerate(table.columns) if key(header) not in wanted)
    named = next((c for c in candidates if wanted & set(map(key, table.texts(c)))), 0)

    def positions(labels: Sequence[str], axis: str, skipped: int | None = None) -> list[int]:
        found: dict[str, int] = {}
        for position, label in enumerate(labels):
            if position == skipped or (key(label) not in wanted and _is_extra(label)):
                continue
            if key(label) not in wanted:
                hint = suggestion(label, names)
                raise InputError(table.source, f"{axis} '{label}' is not a site of {listed_in}. {hint}")
            if found.setdefault(key(label), position) != position:
                raise InputError(table.source, f"{axis} '{label}' is repeated. Give each site one {axis}.")
        if missing := [name for name in names if key(name) not in found]:
            raise InputError(table.source, f"no {axis} for {listing(missing)}. Give each site one {axis}.")
        return [found[key(name)] for name in names]

    columns = positions(table.columns, "column", named)
    matrix = cells.matrix(table, positions(table.texts(named), "row"), columns, complete=True)
    # The tolerances admit a matrix that was rounded for print, and nothing worse.
    spread = np.sqrt(np.abs(matrix.diagonal()))
    spread[spread == 0] = 1e-6 * (spread.max() or 1.0)
    correlation = matrix / np.outer(spread, spread)
    if len(uneven := np.argwhere(np.abs(correlation - correlation.T) > 1e-3)):
        i, j = uneven[0]
        raise InputError(
            table.source,
            f"the covariance of '{names[i]}' and '{names[j]}' is {matrix[i, j]:g} one way"
            f" and {matrix[j, i]:g} the other. It must be symmetric.",
        )
    eigenvalues = np.linalg.eigvalsh((correlation + correlation.T) / 2)
    if eigenvalues[0] < -1e-4 * abs(eigenvalues[-1]):
        raise InputError(
            table.source,
            "this is not a covariance (it is not positive semidefinite): some mix of sites"
            " would have a negative variance. Check its figures, or give a history in its place.",
        )
    repair = -eigenvalues[0] if eigenvalues[0] < -1e-12 * eigenvalues[-1] else 0.0
    symmetric: Floats = (matrix + matrix.T) / 2 + np.diag(repair * spread**2)
    return symmetric
