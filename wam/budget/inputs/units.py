"""What a header and its cells show of a figure's unit."""

import re
from collections.abc import Iterable

from wam.budget.inputs.aliases import CURRENCY, unit_of, wording
from wam.budget.sites import Unit
from wam.core.errors import InputError

_SCALES = {"bn|billions?": 1e9, "mm?|mn|mio|millions?|1?,?000,?000": 1e6, "k|thousands?|1?,?000s?": 1e3}
_YEARLY = r"(per |/ ?|\ba |each )(year|yr|annum|y|a)\b|annual|yearly|\bp\.? ?a\b"
_SHOWN: dict[Unit, str] = {
    "ratio": rf"\b(bcr|b ?/ ?c|ratio|profitability index)\b|per (unit|dollar|euro|pound|{CURRENCY})",
    "percent": r"%|\b(percent|irr|roi|rate of return|return on investment)\b",
    "other": r"\b(min(ute)?s|sai[df]i|c[mh][li]|[kmg]wh?|hours?|hrs?|duration|count|events|customers)\b",
    "money": r"\b(amounts?|spend|opex|savings?|n?pv|present value|expenditure|revenue|profit|dollars)\b",
}
_HOURS = {
    "h|hrs?|hours?": 1.0,
    "d|days?": 24.0,
    "min|minutes?": 1 / 60,
    "weeks?": 168.0,
    "y|yrs?|years?": 8760.0,
}
FACTORS = {
    "failure rate": {rf"|%|.*({_YEARLY})|years?": 1.0},
    "mttf": _HOURS,
    "repair time": _HOURS | {"": 1.0},
    "lost load": {"|mw|mva": 1.0, "kw|kva": 1e-3, "gw": 1e3},
    "life": {"|y|yrs?|years?": 1.0, "months?": 1 / 12},
}
_WORDS = re.compile(r"\b(hrs?|hours?|days?|minutes?|weeks?|months?|yrs?|years?|[kmg]w|[km]va|km|miles?)\b")


def scale(header: str) -> float:
    """1,000 for money under "Cost ($k)", and so on."""
    unit = re.sub(CURRENCY, " ", unit_of(header))
    found = (f for word, f in _SCALES.items() if re.search(rf"(?<![\w/,])(?<!per )({word})(?![\w,])", unit))
    return next(found, 1.0)


def shown(header: str, texts: Iterable[str]) -> Unit:
    """The unit of a column of figures. A currency outranks any word but those of a ratio."""
    words, filled = wording(header), [text for text in texts if text]
    unit = next((unit for unit, pattern in _SHOWN.items() if re.search(pattern, words)), None)
    if 2 * sum("%" in text for text in filled) > len(filled):
        return "percent"
    if unit not in ("ratio", "percent") and re.search(CURRENCY, " ".join([words, *filled]), re.I):
        unit = "money"
    yearly = re.search(_YEARLY, words)
    if unit == "money" or (not unit and (yearly or scale(header) > 1)):
        return "yearly" if yearly else "money"
    return unit or ""


def factor(meaning: str, header: str, place: str) -> float:
    """The factor that takes a figure from its header's unit to failures a year, hours, MW or years."""
    unit = unit_of(header) or " ".join(dict.fromkeys(_WORDS.findall(wording(header))))
    for pattern, factor in FACTORS[meaning].items():
        if re.fullmatch(pattern, unit):
            return factor
    usual = {"failure rate": "per year", "lost load": "MW", "life": "years"}.get(meaning, "hours")
    raise InputError(place, f"the unit of the {meaning} is not clear. Give it as '{meaning} ({usual})'.")
