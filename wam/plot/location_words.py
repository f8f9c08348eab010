"""The sentences about a location that its figure, its page and the command all use."""

from wam.locate import Candidate, LocatedEvent, LocatedOscillation, Location, Source

Finding = LocatedOscillation | LocatedEvent

_MOST_NAMED = 4


def general_remarks(location: Location) -> list[str]:
    """That the case fits poorly, and that nothing was found, where either is so."""
    poor = f"The fit of {location.case} to the PMUs is poor, so the model or the map is wrong."
    quiet = (
        f"{location.source} has no lasting oscillation and no sudden event, so there is no source to name."
    )
    return [poor] * (location.fit == "poor") + [quiet] * (not findings(location))


def findings(location: Location) -> tuple[Finding, ...]:
    return (*location.oscillations, *location.events)


def ranked(found: Finding) -> tuple[Source | Candidate, ...]:
    """An oscillation's sources or an event's candidates."""
    return found.sources if isinstance(found, LocatedOscillation) else found.candidates


def title(found: Finding) -> str:
    if isinstance(found, LocatedOscillation):
        return f"Oscillation at {found.frequency_hz:.3f} Hz"
    return f"{'Fault' if found.is_fault else 'Event'} at {found.time:.2f} s"


def description(found: Finding) -> str:
    """What was seen, when and where."""
    if isinstance(found, LocatedEvent):
        return f"{title(found)}, clearest at {found.strongest}."
    harmonics = f", with harmonics at {', '.join(f'{hz:.2f}' for hz in found.harmonics_hz)} Hz"
    return (
        f"{title(found)} from {found.start:.0f} to {found.end:.0f} s{harmonics * bool(found.harmonics_hz)}, "
        f"strongest at {found.strongest}."
    )


def verdict(found: Finding) -> str:
    """Where it came from. It is empty for an event with no case."""
    unmeasured = "No current or flow is measured with its voltage, so its energy cannot be followed."
    return found.verdict or unmeasured * isinstance(found, LocatedOscillation)


def short_verdict(found: Finding) -> str:
    """The verdict, with a long shortlist counted and not listed."""
    if len(found.shortlist) <= _MOST_NAMED:
        return verdict(found) or "Its cause cannot be named without the grid's model."
    parting = f" A PMU at bus {found.next_pmu} would best part them." * (found.next_pmu is not None)
    return f"These PMUs leave {len(found.shortlist)} candidates, of which {found.shortlist[0]} is first.{parting}"


def fit_remark(found: Finding) -> str:
    return f"The fit is good: it needs the model's parameters to be off by {found.model_error:.0%}."
