"""Writes the bundled study as files that a user can edit, for `wam init`."""

import os
from pathlib import Path

from wam.core.errors import OutputError, listing
from wam.core.files import PathLike, check_folder, write_text
from wam.core.resources import bundled
from wam.core.result_folders import exchange, scratch_folder
from wam.study.budget_template import write_template
from wam.study.register_template import PROJECTS, REGISTER, YEARS
from wam.study.scenario import BUNDLED_SCENARIO, BUNDLED_TABLE


def init_study(folder: PathLike) -> list[Path]:
    """Write the bundled study, a sweep and the tables of a budget as files to edit.

    Parameters
    ----------
    folder : path
        Where to write them. No file that is already there is replaced.

    Returns
    -------
    list of Path
        The scenario, its case, its table of sites, an asset register, a list of projects, yearly budgets,
        the types of asset, the sweep and the workbook.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     print(*(path.name for path in wam.init_study(folder)))
    study.toml kundur.json substations.csv register.csv projects.csv years.csv asset_types.csv sweep.toml budget.xlsx
    """
    check_folder(folder)
    scenario = BUNDLED_SCENARIO.read_text(encoding="utf-8")
    sweep = bundled("scenarios", "sweep.toml").read_text(encoding="utf-8")
    copies = {}
    for name, source in (
        ("kundur", bundled("grid_models", "kundur.json")),
        (BUNDLED_TABLE, bundled("data", f"{BUNDLED_TABLE}.csv")),
    ):
        scenario, sweep = (text.replace(f'"{name}"', f'"{source.name}"') for text in (scenario, sweep))
        copies[Path(folder, source.name)] = source.read_text(encoding="utf-8")
    types = bundled("data", "asset_types.csv").read_text(encoding="utf-8")
    for name, text in {
        "register": REGISTER,
        "projects": PROJECTS,
        "years": YEARS,
        "asset_types": types,
    }.items():
        copies[Path(folder, f"{name}.csv")] = text
    texts = {Path(folder, "study.toml"): scenario} | copies | {Path(folder, "sweep.toml"): sweep}
    workbook = Path(folder, "budget.xlsx")
    if taken := [path.name for path in (*texts, workbook) if os.path.lexists(path)]:
        raise OutputError(
            folder, f"already holds {listing(taken)}, which would be lost. Choose another folder."
        )
    with scratch_folder(Path(folder)) as scratch:
        for path, text in texts.items():
            write_text(scratch / "new" / path.name, text)
        write_template(scratch / "new" / workbook.name)
        exchange(Path(folder), scratch, (), [path.name for path in (*texts, workbook)])
    return [*texts, workbook]
