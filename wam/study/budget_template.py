"""The example budget workbook that `wam init` writes. It has a guide, and shows every kind of rule."""

import numpy as np

from wam.core.files import PathLike
from wam.report.workbook import Column, Sheet, Value, write_workbook

_PERIODS = ("2021", "2022", "2023", "2024", "2025")
_RULE_COLUMNS = (
    Column("Region"),
    Column("Class"),
    Column("Mandatory"),
    Column("Barred"),
    Column("Minimum", "money"),
    Column("Maximum", "money"),
    Column("Project cost", "money"),
    Column("Crew hours", "count"),
    Column("Crew hours per 1000", "plain"),
    Column("Bus"),
    Column("Failure rate (per year)", "plain"),
    Column("Repair time (h)", "plain"),
)
_: None = None
_SITES: dict[str, tuple[Value, ...]] = {
    "Alder protection": ("North", "Protection", "yes", _, 60_000, 200_000, _, _, 2, 5, 0.02, 24),
    "Birch transformer, new": ("North", "Transformer", _, _, _, _, 320_000, 700, _, 6, 0.015, 760),
    "Birch transformer, refit": ("North", "Transformer", _, _, _, _, 140_000, 450, _, 6, 0.015, 760),
    "Cedar breakers": ("North", "Switchgear", _, _, 50_000, 250_000, _, _, 3, 7, 0.04, 90),
    "Cedar automation": ("North", "Protection", _, _, 40_000, 150_000, _, _, 2, 7, 0.02, 24),
    "Elm busbar": ("South", "Switchgear", _, _, _, _, 180_000, 500, _, 9, 0.01, 120),
    "Fir breakers": ("South", "Switchgear", _, _, 50_000, 250_000, _, _, 3, 10, 0.04, 90),
    "Hazel transformer": ("South", "Transformer", _, _, 80_000, 300_000, _, _, 2.5, 9, 0.015, 760),
    "Larch protection": ("South", "Protection", _, _, 40_000, 200_000, _, _, 2, 8, 0.02, 24),
    "Oak breakers": ("South", "Switchgear", _, "yes", _, _, _, _, 3, _, _, _),
}
_GUIDE = (
    ("This workbook", "Every name and figure here is synthetic. Put in your own, and delete what you do not need."),
    ("To plan", "wam budget budget.xlsx -o plan.xlsx -o plan.html"),
    ("History", "A row for each site or project, and a column for each of three or more years. A figure is the"
     " benefit for each unit of money, so 1 breaks even. Leave an unknown year blank: it is never read as zero."),
    ("Mandatory, Barred", "Write yes or x. Give a mandatory site a minimum too. A barred site gets nothing."),
    ("Minimum, Maximum", "A site gets nothing, or a sum between these. Either may be blank."),
    ("Project cost", "The project is all or nothing: it gets exactly this, or no money."),
    ("Crew hours", "The hours that a funded project takes, or the hours for each 1000 spent on it. Years gives the"
     " hours available."),
    ("Region, Class", "Labels that the sheet Limits can name. You may add other such columns."),
    ("Bus, Failure rate, Repair time", "A site that fails more often, or for longer, is given more weight. With --case,"
     " so is one whose outage does more harm. These buses are those of --case kundur."),
    ("Settings", "The direction is benefit if higher figures are better, or loss if they are what failures cost."
     " It is never guessed. For a single year, delete the sheet Years and add the settings Total and Crew hours."),
    ("Years", "Each year's money and crew hours. A project falls in one year, and other maintenance recurs."),
    ("Limits", "Floors and caps on a region or class, in money, share or number of sites. With no year, a limit"
     " covers all years together."),
    ("Alternatives", "At most one site of each group is funded."),
    ("Prerequisites", "A site is funded only if the one that it needs is, in the same year or earlier."),
    ("Your own notes", "Start a sheet's name or a column's header with # and it is left out."),
)  # fmt: skip


def write_template(path: PathLike) -> None:
    random = np.random.default_rng(0)
    spread = random.uniform(0.05, 0.2, (len(_SITES), 1))
    figures = (
        (1 + 3 * spread + spread * random.standard_normal((len(_SITES), len(_PERIODS)))).round(2).tolist()
    )
    figures[4][0] = None
    history = [(site, *own, *rules) for (site, rules), own in zip(_SITES.items(), figures, strict=True)]
    limits = [Column("Group"), Column("Year"), Column("Minimum", "money"), Column("Maximum", "money")]
    limits += [Column("Min share", "share"), Column("Max share", "share")]
    limits += [Column("Min sites", "count"), Column("Max sites", "count")]
    sheets = [
        Sheet("Read me", "How to fill in this workbook.", [Column("Topic"), Column("How", "prose")], _GUIDE),
        Sheet(
            "History",
            "Synthetic benefit for each unit of money, and each site's own rules.",
            [Column("Site"), *(Column(period, "money") for period in _PERIODS), *_RULE_COLUMNS],
            history,
        ),
        Sheet(
            "Settings",
            "What holds for the whole plan.",
            [Column("Setting"), Column("Value", "plain")],
            [
                ("Direction", "benefit"),
                ("Currency", "EUR"),
                ("Discount rate", "5%"),
                ("Max sites", 7),
                ("Min share", "2%"),
                ("Max share", "35%"),
            ],
        ),
        Sheet(
            "Years",
            "What each year has to spend.",
            [Column("Year"), Column("Total", "money"), Column("Crew hours", "count")],
            [("2027", 600_000, 1600), ("2028", 400_000, 1100)],
        ),
        Sheet(
            "Limits",
            "Floors and caps on a region or a class.",
            limits,
            [
                ("North", _, 300_000, _, _, 0.6, _, _),
                ("South", "2027", _, 350_000, 0.2, _, _, _),
                ("Transformer", _, _, _, _, _, 1, 2),
            ],
        ),
        Sheet(
            "Alternatives",
            "At most one site of each group is funded.",
            [Column("Group"), Column("Site")],
            [("Birch", "Birch transformer, new"), ("Birch", "Birch transformer, refit")],
        ),
        Sheet(
            "Prerequisites",
            "A site is funded only if the one that it needs is.",
            [Column("Site"), Column("Needs")],
            [("Cedar automation", "Cedar breakers")],
        ),
    ]
    write_workbook(path, sheets)
