"""The error that users can act on."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_LISTED = 12


class WamError(Exception):
    """A problem with what the user supplied. The message names the place, the cause and the cure."""


def listing(names: Iterable[object]) -> str:
    """Join names for a message, cutting a long list short."""
    texts = [str(name) for name in names]
    rest = len(texts) - _MOST_LISTED
    return ", ".join(texts[:_MOST_LISTED]) + (f" and {rest} more" if rest > 0 else "")


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """The sentence that follows an unknown name: the nearest known one, or else all of them."""
    by_lower = {name.lower(): name for name in known}
    close = get_close_matches(wrong.lower(), by_lower, n=1)
    return f"Did you mean '{by_lower[close[0]]}'?" if close else f"Choose from: {listing(by_lower.values())}."
