"""The accepted spellings of column headers, sheet names and cell values."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from itertools import product

from wam.budget.inputs.periods import MONTH

_SHORTER = {"minimum": "min", "maximum": "max", "hrs": "hours", "number": "no", "req": "required"}
CURRENCY = r"[$€£¥₹]|(?:usd|eur|gbp|chf|cad|aud|nzd)\b"
_SCALE = r"(?:['’]?000s?|thousands?|[mb]illions?)"
_UNIT = re.compile(
    rf"[(\[](.*?)[)\]]|(?<!per )((?:\b(?:in )?(?:[kma]|us|nz)?|(?=\W))(?:{CURRENCY})(?: ?(?:{_SCALE}|k|m[mn]?|bn)\b)?"
    rf"|\b(?:in )?{_SCALE}\b)|([%$€£¥₹])",
    re.I,
)
_SUMMARY = r"(sub-?)?totals?|sum|mean|average|avg|median|overall"
_ALL = r"all( ((sub)?station|site|project|asset|region|area|network|feeder|other|year|period|month)s)?"

SUMMARY_ROW = re.compile(rf"(.*\W)?({_SUMMARY})\W*(\(.*\))?|({_SUMMARY})\W+(of )?all( \w+s)?|{_ALL}", re.I)
SUMMARY_WORD = re.compile(rf"(?<![a-z])({_SUMMARY})(?![a-z])", re.I)
DATE_PART = re.compile(rf"\d+|{MONTH}", re.I)
RULE_WORD = re.compile(
    r"\b(min|max|must|cap|floor|ceiling|limits?|mandatory|barred|exclu\w+|requir\w+|needs?|depend\w*|crew"
    r"|prereq\w*|alternat\w+|least|most|forbid\w*|rules?|constraints?)\b"
)
YES = frozenset({"yes", "y", "x", "true", "1", "✓", "✔", "☑", "ja", "oui", "si", "sí"})
NO = frozenset({"no", "n", "false", "0", "-", "–", "—", "☐", "nein", "non"})


class Chosen(str):
    """A header as the user wrote it, which is read as if it were `meaning`."""

    meaning: str

    @staticmethod
    def of(header: str, meaning: str) -> "Chosen":
        (marked := Chosen(header)).meaning = meaning
        return marked


def tidy(name: str) -> str:
    """Normalise a name's spaces and Unicode accents, so that names that look alike compare equal."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def key(name: str) -> str:
    return tidy(name).casefold()


def wording(header: str) -> str:
    """All that a header and its chosen meaning say, in lower case."""
    words = f"{header} {getattr(header, 'meaning', '')}".replace("_", " ").strip()
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", words).casefold()


def unit_of(header: str) -> str:
    return " ".join("".join(parts) for parts in _UNIT.findall(wording(header))).strip()


def plain(header: str) -> str:
    """A header without its unit, case and punctuation: "Maximum_Spend (€)" and "MaxSpend" are "max spend"."""
    header = getattr(header, "meaning", header)
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _UNIT.sub(" ", header.replace("_", " ")))
    return " ".join(_SHORTER.get(word, word) for word in re.findall(r"[^\W_]+", spaced.casefold()))


class Vocabulary:
    """Maps spellings to their meaning. Slashes separate choices: "min/max spend/" covers "min" and "max spend"."""

    def __init__(self, spellings: Mapping[str, str] = {}, **more: str) -> None:
        self.meanings = tuple(spellings := {**spellings, **more})
        self._meaning = {
            "".join(words).casefold(): meaning
            for meaning, listed in spellings.items()
            for phrase in (meaning, *listed.split(","))
            for words in product(*(choice.split("/") for choice in phrase.split()))
            if any(words)
        }

    def get(self, text: str) -> str | None:
        hidden = getattr(text, "meaning", text).startswith("#")
        return None if hidden else self._meaning.get(plain(text).replace(" ", ""))

    def nearest(self, text: str) -> str | None:
        """The meaning of the closest spelling, if the text looks like a typing error."""
        close = get_close_matches(plain(text).replace(" ", ""), self._meaning, n=1, cutoff=0.8)
        return self._meaning[close[0]] if close else None

    def hint(self, text: str) -> str:
        meant = self.nearest(text)
        return f"Did you mean '{meant}'?" if meant else f"Choose from: {', '.join(self.meanings)}."

    def found_in(self, texts: Iterable[str]) -> set[str]:
        return {meaning for meaning in map(self.get, texts) if meaning}


_MONEY = "/spend/spending/budget/amount/money/funding/allocation/investment"
_SITES = "/no/noof /funded sites/projects/count/substations"
_NAMES = "site/substation/project/asset /name, name, sites, projects"
_CREW = "work/crew/labour/labor/man/person/ hours"
_SHARES = {"min share": "", "max share": ""}
_BOUNDS = {
    "minimum": f"min {_MONEY}, floor, at least, lower limit/bound",
    "maximum": f"max {_MONEY}, cap, ceiling, at most, upper limit/bound",
} | _SHARES

SITE_RULES = {
    "mandatory": "must /fund/do/befunded, required, compulsory, obligatory, committed, force/forced in",
    "barred": "excluded, exclude, banned, forbidden, prohibited, blocked, do/must not fund, force/forced out",
    **_BOUNDS,
    "maximum per year": f"max {_MONEY} per/a/each year, annual/yearly max/cap {_MONEY}, max annual {_MONEY}",
    "cost": "/total /project/fixed/allornothing/estimated/capital cost, price, /total capex",
    "deadline": "deadline/due year/date, due/needed/required/complete by, latest year",
    "earliest year": "not before, earliest /start /year/date",
    "all or nothing": "indivisible, lump sum",
    "alternative group": "alternative/alternatives /set/group, exclusive/option group, one of",
    "alternative to": "excludes, conflicts with, mutually/ exclusive with, instead of",
    "needs": "requires, prerequisite/prerequisites, depends on, after, predecessor/predecessors",
    "crew hours": f"{_CREW} /perproject/needed/required",
    "crew hours per unit": f"{_CREW} per unit/unitofmoney/money/dollar/euro/pound",
    "crew hours per 1000": f"{_CREW} per 1000/thousand/k",
}
_TIME = "/h/hr/hours/days/years"
FACTS = {
    "failure rate": "failure/failures/outages /rate /peryear/ayear, outage rate, pof, probability of failure",
    "mttf": f"mttf/mtbf/meantimetofailure/meantimebetweenfailures {_TIME}",
    "repair time": f"repair/outage hours/duration/time, mttr/repairtime/meantimetorepair {_TIME}",
    "consequence": "cost/consequence/consequences of/per failure, failure cost, cof",
    "lost load": "lostload/loadlost/loadatrisk/interruptedload /mw/kw, mw lost",
    "life": "/useful/service/economic/project/benefit life/lifetime/lifespan /years",
    "effectiveness": "",
    "tranche": "usual spend",
}
_NOTES = {"notes": "note, comment/comments, remark/remarks, description, reason"}
_LABELS = {"channel": "pmu/recorded channel", "bus": "bus no/id/name", "region": "", "class": "asset class"}
SITE_COLUMNS = Vocabulary({"site": _NAMES} | SITE_RULES | FACTS | _LABELS | _NOTES)
LONG_COLUMNS = Vocabulary(
    period="/fiscal/financial year, fy, date, month, quarter",
    value="figure, return, amount, rate, benefit /rate, /maintenance cost rate",
)
_EXPECTED = "/total/expected/estimated/project /annual/yearly/lifetime"
_GAIN = "benefit/benefits/saving/savings/value/return/riskreduction/avoidedcost/revenue/profit"
PROJECT_COLUMNS = Vocabulary(
    benefit=f"{_EXPECTED} /pv/pvof/npvof/presentvalueof {_GAIN} /pv/peryear/pa/yr, pv, present value",
    npv=f"{_EXPECTED} npv/netpresentvalue/netbenefit/netbenefits",
    ratio="bcr, b c /ratio, benefit /to cost /ratio, benefit per unit, profitability index",
    irr="roi, /internal rate of return, return on investment",
    low=f"low/pessimistic/worst /case/estimate/benefit/npv, min/low {_GAIN}/npv, {_GAIN}/npv low/min",
    high=f"high/optimistic/best /case/estimate/benefit/npv, max/high {_GAIN}/npv, {_GAIN}/npv high/max",
    cost="/initial/capital/total investment/outlay/costs/expenditure /required, budget, cost estimate",
)
_NOTES = {"notes": f"{_NOTES['notes']}, meaning"}
_GROUP = {"group": "group name, name", "by": "column, kind, group by", "year": "period"}
_COUNTS = {"min sites": f"min {_SITES}", "max sites": f"max {_SITES}"}
LIMIT_COLUMNS = Vocabulary(_GROUP | _BOUNDS | _COUNTS | _NOTES)
_TOTAL = {
    "total": "/total/annual/available budget/money/funds, total spend, amount",
    "crew hours": f"/max/available {_CREW} /available/cap/limit/peryear",
}
YEAR_COLUMNS = Vocabulary({"year": "fiscal/financial/budget year, fy, period", **_TOTAL, **_NOTES})
SETTING_COLUMNS = Vocabulary(_NOTES, setting="settings, parameter, key, option, item, name, rule", value="")
SETTINGS = Vocabulary(
    {"direction": "", **_TOTAL, "max sites": f"max {_SITES}", **_SHARES, "discount rate": "discount"}
    | dict.fromkeys(("currency", "figures", "horizon", "half life", "loss value", "risk premium"), "")
    | {name: FACTS[name] for name in ("effectiveness", "life", "tranche", "repair time")}
    | {"voll": "value of lost load"}
)
DIRECTIONS = Vocabulary(
    benefit="benefits, higher/more /is better", cost="costs, lower/less /is better", loss="losses"
)
FIGURES = Vocabulary({"ratio": "ratios", "return": "returns, rate of return", "money": "", "yearly": ""})
SHEETS = Vocabulary(
    History="/site/maintenance history, returns",
    Sites="projects, substations, site/project rules",
    Rules="constraints",
    Settings="setting, budget, options, parameters, total",
    Years="budgets, totals, annual/yearly budget/budgets, crew /hours",
    Limits="/group/region/regional/class limits, groups, regions, classes, caps, floors /andcaps",
    Alternatives="alternative",
    Prerequisites="prerequisite, dependencies",
    Notes="read me, about, instructions, cover, help, guide",
)
