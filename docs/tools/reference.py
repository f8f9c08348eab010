"""A MkDocs hook that generates the reference: the commands' options, and a page for each public module."""

import html
import inspect
from importlib import import_module

import typer
from mkdocs.structure.files import File

from wam.cli.main import app

OTHER_TYPES = (
    "wam.grid.Trip",
    "wam.grid.Fault",
    "wam.grid.LineFault",
    "wam.grid.Reclosing",
    "wam.grid.LoadStep",
    "wam.grid.VrefStep",
    "wam.grid.ForcedOscillation",
    "wam.grid.Finding",
    "wam.grid.small_signal.linear_model.LinearModel",
    "wam.grid.screening.Contingency",
    "wam.grid.screening.Outcome",
    "wam.control.results.TunedStabiliser",
    "wam.control.results.DampingChange",
    "wam.control.results.Contributions",
    "wam.control.results.FaultCheck",
    "wam.core.plant.Compensator",
    "wam.core.wide_area.WideAreaLoop",
    "wam.grid.Controller",
    "wam.identify.Score",
    "wam.identify.refined.live.LivePredictor",
    "wam.monitor.snapshot.Snapshot",
    "wam.pmu.c37118.server.Server",
    "wam.budget.results.outcome.Outcome",
    "wam.budget.Frontier",
    "wam.locate.LocatedOscillation",
    "wam.locate.LocatedEvent",
    "wam.locate.Source",
    "wam.locate.Candidate",
    "wam.locate.EnergyFlow",
    "wam.budget.results.explanation.Risk",
    "wam.budget.results.explanation.Explanation",
    "wam.budget.results.explanation.Reason",
)


def on_files(files, config):
    """Add each page that the navigation lists under reference/."""
    written = {"Commands": commands_page(), "Other types": other_types_page()}
    (entries,) = (section["Reference"] for section in config.nav if "Reference" in section)
    for title, path in (pair for entry in entries if isinstance(entry, dict) for pair in entry.items()):
        text = written[title] if title in written else module_page(title)
        files.append(File.generated(config, path, content=text))
    return files


def module_page(name):
    """One mkdocstrings directive for each public name, with the functions first."""
    module = import_module(name)
    names = getattr(module, "__all__", None) or [
        member
        for member, value in vars(module).items()
        if not member.startswith("_") and getattr(value, "__module__", None) == name
    ]
    names = sorted(names, key=lambda member: (not inspect.isfunction(getattr(module, member)), member))
    return "\n\n".join([f"# {name}", inspect.getdoc(module), *(f"::: {name}.{member}" for member in names)])


def other_types_page():
    """The types that users meet, but that `import wam` does not offer by name."""
    opening = (
        "The events are imported from `wam.grid`. You get the other objects from wam's functions and results."
    )
    return "\n\n".join(["# Other types", opening, *(f"::: {path}" for path in OTHER_TYPES)])


def commands_page():
    """What `wam COMMAND --help` says, for every command."""
    lines = ["# Commands", "", "Each command prints the same list when it is given `--help`.", ""]
    for name, command in typer.main.get_command(app).commands.items():
        context = typer.Context(command)
        records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
        lines += [f"## wam {name}", "", command.help, "", "| Argument or option | Meaning |", "|---|---|"]
        lines += [f"| <code>{_cell(usage)}</code> | {_cell(meaning)} |" for usage, meaning in records]
        lines += [""]
    return "\n".join(lines)


def _cell(text):
    """Help text as it must be written in a Markdown table."""
    return html.escape(text, quote=False).replace("|", "&#124;").replace("*", "&#42;")
