"""A client for a PMU or a phasor data concentrator, which asks again, reconnects and recovers from damage."""

import math
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import cycle
from typing import Literal

from wam.core.errors import Advice, InputError, SettingError
from wam.pmu.c37118.addresses import split_listen
from wam.pmu.c37118.blocks import HEARTBEAT, NOTHING_YET, Block, BlockSource
from wam.pmu.c37118.decoder import Decoder
from wam.pmu.c37118.encoder import command_frame
from wam.pmu.c37118.framing import Command
from wam.pmu.c37118.links import Link, TcpLink, UdpLink, cannot_connect
from wam.pmu.c37118.replay_header import is_replay

_USUAL_IDS = (1, 0xFFFF, 0)
"""The ID codes that are tried in turn until the device shows its own. A strict device ignores any other."""


@dataclass(frozen=True)
class Timeouts:
    """How long the client waits, in seconds.

    Attributes
    ----------
    first_connection : float
        If no connection is made in this time, the address is taken to be wrong. A connection that is lost
        later is retried for ever.
    retry : float
        The interval between attempts to connect, and between requests for the configuration.
    silence : float
        After this long with no data, and at least three frames' time, the client asks for data again.
    dead : float
        After this much longer with no answer, the client reconnects.
    keep_alive : float
        The interval at which a device that is commanded over UDP is asked for data again. With no connection
        to show that the client is still there, it may otherwise stop.
    """

    first_connection: float = 10.0
    retry: float = 1.0
    silence: float = 2.0
    dead: float = 6.0
    keep_alive: float = 10.0


def check_id_code(id_code: int) -> None:
    if not 0 <= id_code <= 0xFFFF:
        raise SettingError("id_code", f"must be from 0 to 65535, not {id_code}.")


def stream_source(
    host: str | None = None,
    port: int = 4712,
    id_code: int | None = None,
    timeouts: Timeouts | None = None,
    *,
    udp: bool = False,
    listen: str | None = None,
) -> BlockSource:
    """Follow a PMU or a phasor data concentrator over TCP or UDP, and yield its frames in blocks.

    Parameters
    ----------
    host
        The device's name or address. Leave it out, and give `listen`, if it sends without being asked.
    port
        The port on which it takes commands, which is often 4712 for TCP and 4713 for UDP.
    id_code
        The stream's ID code. By default the usual codes are tried.
    timeouts
        How long to wait for a connection and for data.
    udp
        Whether the commands go by UDP. The frames then come back by UDP too.
    listen
        The `"ADDRESS:PORT"` of this machine to which the device is set to send its frames by UDP. For
        multicast, `"GROUP:PORT@ADDRESS"`.

    Returns
    -------
    generator of Block
        It runs until it is closed, or until a replay from `wam stream` ends.

    Examples
    --------
    >>> import pandas as pd
    >>> from wam.pmu.c37118 import stream_source
    >>> table = pd.DataFrame({"time": [0.0, 0.1, 0.2], "frequency": [50.0, 50.01, 50.02]})
    >>> with wam.stream(table) as server:
    ...     sum(len(block) for block in stream_source(server.host, server.port))
    3
    """
    if host is None and listen is None:
        raise SettingError("host", Advice("is needed, unless the device sends unasked to {listen}."))
    if not 0 < port <= 0xFFFF:
        raise InputError(f"{host}:{port}", "the port must be from 1 to 65535. PMUs often use 4712.")
    if listen is not None and split_listen(listen)[2] and udp and host is not None:
        raise SettingError("listen", "a multicast group goes with commands over TCP, or with none.")
    check_id_code(id_code or 0)
    commands: Literal["udp", "tcp"] | None = None if host is None else "udp" if udp else "tcp"
    return _Client(commands, (host or "", port), listen, id_code, timeouts or Timeouts()).follow()


class _Client:
    def __init__(
        self,
        commands: Literal["udp", "tcp"] | None,
        address: tuple[str, int],
        listen: str | None,
        id_code: int | None,
        timeouts: Timeouts,
    ) -> None:
        self._commands, self._address, self._listen, self._timeouts = commands, address, listen, timeouts
        self._decoder = decoder = Decoder(id_code)
        is_tcp = commands == "tcp" and listen is None
        self._link: Link = (
            TcpLink(address, decoder) if is_tcp else UdpLink(commands, address, listen, decoder)
        )
        self._given_id, self._guesses = id_code, cycle(_USUAL_IDS)
        self._last = NOTHING_YET
        self._yielded = time.monotonic()
        self._silent = self._is_answering = False

    def follow(self) -> BlockSource:
        began, was_connected, decoder = time.monotonic(), False, self._decoder
        while True:
            try:
                self._link.open()
            except (OSError, UnicodeError) as error:
                problem = cannot_connect(error)
                if not was_connected and time.monotonic() - began >= self._timeouts.first_connection:
                    advice = " Check the address"
                    advice += ". For UDP, begin it with udp://." if self._commands == "tcp" else "."
                    raise InputError("{}:{}".format(*self._address), problem, advice) from error
            else:
                decoder.counts["reconnections"] += was_connected
                decoder.heard_id, was_connected, problem = None, True, "The connection was lost."
                with closing(self._link):
                    try:
                        yield from self._receive()
                    except OSError as error:
                        # The cause is worth more than the news that the connection went with it.
                        if isinstance(error, TimeoutError) or decoder.configuration is None:
                            self._silent, problem = True, self._diagnosis()
                    finally:
                        if not decoder.wants_configuration:
                            with suppress(OSError):
                                self._send(Command.STOP)
                yield from decoder.interrupt()
                if decoder.ended:
                    yield self._heartbeat(False, "")
                    return
            again = time.monotonic() + self._timeouts.retry
            while True:
                yield self._heartbeat(False, problem)
                time.sleep(max(0.0, min(HEARTBEAT, again - time.monotonic())))
                if time.monotonic() >= again:
                    break

    def _receive(self) -> Iterator[Block]:
        """Yield blocks until a replay ends, or the link raises an error."""
        decoder, timeouts = self._decoder, self._timeouts
        last_data = last_answer = time.monotonic()
        last_frame = -math.inf
        asked, started, start_owed, quiet = -math.inf, math.inf, True, timeouts.silence
        while not decoder.ended:
            now = time.monotonic()
            # A silent peer that still gives its configuration is alive, and only has nothing to send.
            if (decoder.wants_configuration or self._silent) and now - asked >= timeouts.retry:
                self._send(Command.SEND_CFG2)
                asked = now
            heard = decoder.frames_heard
            blocks = self._link.receive(min(HEARTBEAT, timeouts.retry) / 2, quiet)
            now = time.monotonic()
            if answered := decoder.frames_heard > heard:
                last_answer = last_frame = now
            if blocks:
                last_data, self._silent, self._last, self._yielded = now, False, blocks[-1], now
                yield from blocks
            configuration = decoder.configuration
            if configuration and not decoder.wants_configuration and answered:
                if start_owed and is_replay(configuration):
                    self._send(Command.SEND_HEADER)
                is_due = self._commands == "udp" and now - started >= timeouts.keep_alive
                if start_owed or is_due or (self._silent and now - started >= timeouts.retry / 2):
                    self._send(Command.START)
                    started = now
                start_owed = False
                if blocks:
                    asked = -math.inf  # so that the next change is asked about at once
            quiet = max(timeouts.silence, 3 / decoder.rate_hz if decoder.rate_hz else 0)
            if now - last_data > quiet and not self._silent:
                self._silent = True
                decoder.counts["silences"] += 1
            if now - last_answer > quiet + timeouts.dead:
                self._link.renew()
                last_answer = now
            if now - self._yielded >= HEARTBEAT:
                self._is_answering = now - last_frame < quiet + timeouts.dead
                is_wrong = self._silent or decoder.configuration_error
                yield self._heartbeat(True, self._diagnosis() if is_wrong else "")

    def _send(self, command: Command) -> None:
        code = self._decoder.heard_id if self._decoder.id_code is None else self._decoder.id_code
        self._link.send(command_frame(next(self._guesses) if code is None else code, command))

    def _diagnosis(self) -> str:
        """The likeliest reason that no data are coming."""
        decoder, given = self._decoder, self._given_id
        if decoder.configuration_error:
            return f"The configuration cannot be read: {decoder.configuration_error}."
        if decoder.heard_id is not None and decoder.id_code not in (None, decoder.heard_id):
            if decoder.configuration is None:
                return f"The stream's ID code is {decoder.heard_id}, not {decoder.id_code}."
            return f"Frames come with ID code {decoder.heard_id}, but none with {decoder.id_code}."
        if self._link.trouble:
            return self._link.trouble
        if self._commands is None and decoder.wants_configuration and self._is_answering:
            return "Frames arrive, but their configuration is awaited. Many devices send it once a minute."
        if self._commands is None and decoder.configuration is None and decoder.counts["garbage_bytes"]:
            return f"What arrives at {self._listen} is not IEEE C37.118."
        if self._commands and decoder.configuration is None:
            advice = "so give that" if given is None else f"which may not be {given}"
            cause = f"No configuration has come. The device may answer only to its own ID code, {advice}."
            return cause + " Over UDP, a wrong address or a firewall looks the same." * (
                self._commands == "udp"
            )
        if self._listen:
            return f"Nothing arrives at {self._listen}. Check where the device sends UDP, and any firewall."
        return "The peer sends no data."

    def _heartbeat(self, connected: bool, problem: str) -> Block:
        self._yielded = time.monotonic()
        return self._last.emptied(self._decoder.health(connected, problem))
