"""Finds the exciters and the channels of a controller in a case."""

from functools import partial
from typing import NamedTuple

from wam.core.errors import SettingError, WamError
from wam.core.wide_area import WideAreaLoop
from wam.grid.inventory import Unit
from wam.grid.simulation.channels import Meter, meter_named
from wam.grid.simulation.device_names import Blame, Devices
from wam.grid.small_signal.signals import choose_outputs
from wam.grid.wide_area.controller import Controller


class Connection(NamedTuple):
    units: list[Unit]
    meters: dict[str, Meter]
    """By the names that the controller knows them by."""


def connect_loop(loop: WideAreaLoop, devices: Devices, blame: Blame) -> Connection:
    meters = {name: meter_named(name, devices, blame) for name in loop.signal}
    return Connection([_excited(loop.unit, devices, blame)], meters)


def running_loops(devices: Devices) -> list[tuple[WideAreaLoop, Connection]]:
    """The case's loops, less those that are idle because their exciter or a device that they measure is out."""
    running = []
    for loop in devices.case.wide_area:
        try:
            running.append((loop, connect_loop(loop, devices, WamError)))
        except WamError:
            continue  # Loading has refused any name that is wrong.
    return running


def connect_controller(controller: Controller, devices: Devices) -> Connection:
    if not isinstance(controller, Controller):
        raise SettingError("controller", "must be a wam.grid.Controller, which names its channels and units.")
    blame = partial(SettingError, "controller")
    try:
        meters = choose_outputs(devices.case, controller.channels)
    except SettingError as error:
        raise blame(*error.parts[2:]) from error
    units = [_excited(name, devices, blame) for name in controller.units]
    if len(set(units)) < len(units):
        raise blame("a unit is named twice. Leave one out.")
    return Connection(units, meters)


def _excited(name: str, devices: Devices, blame: Blame) -> Unit:
    if (unit := devices.unit(name, blame)).exciter is None:
        raise blame(f"{unit.name} has no exciter to drive.")
    return unit
