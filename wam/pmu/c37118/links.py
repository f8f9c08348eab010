"""The transports that carry commands to a device and its frames to the decoder: TCP, UDP, or both."""

import select
import socket
import time
from contextlib import suppress
from typing import Any, Literal, Protocol

from wam.pmu.c37118.addresses import listen_at, open_port
from wam.pmu.c37118.blocks import Block
from wam.pmu.c37118.decoder import Decoder
from wam.pmu.c37118.framing import FrameType, Splitter, body_of, id_of, is_of_2024, type_of
from wam.pmu.c37118.reordering import Reordering
from wam.pmu.c37118.senders import Senders

_READ_BYTES = 2**16
_CONNECT_TIMEOUT = 1.0
_MOST_DATAGRAMS = 256
"""The most that are read at once, so that a flood cannot keep blocks from being yielded."""


class Link(Protocol):
    """A way to a device. An `OSError` from any method means that it must be opened again."""

    trouble: str
    """A sentence on a fault that the link lives with, or nothing."""

    def open(self) -> None: ...

    def close(self) -> None: ...

    def send(self, command: bytes) -> None: ...

    def receive(self, wait: float, patience: float) -> list[Block]:
        """Wait up to `wait` seconds for frames. A sender that is quiet for `patience` seconds has stopped."""

    def renew(self) -> None:
        """Give up a connection that no longer answers."""


def cannot_connect(error: Exception) -> str:
    return f"Cannot connect: {getattr(error, 'strerror', None) or error}."


def _connect(address: tuple[str, int]) -> socket.socket:
    connection = socket.create_connection(address, _CONNECT_TIMEOUT)
    with suppress(OSError):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


class TcpLink:
    """Commands and frames share one TCP connection."""

    trouble = ""

    def __init__(self, address: tuple[str, int], decoder: Decoder) -> None:
        self._address, self._decoder = address, decoder

    def open(self) -> None:
        self._connection = _connect(self._address)

    def close(self) -> None:
        self._connection.close()

    def send(self, command: bytes) -> None:
        self._connection.sendall(command)

    def receive(self, wait: float, patience: float) -> list[Block]:
        if self._connection.gettimeout() != wait:
            self._connection.settimeout(wait)
        try:
            if not (data := self._connection.recv(_READ_BYTES)):
                raise ConnectionResetError
        except TimeoutError:
            return []
        return self._decoder.feed(data)

    def renew(self) -> None:
        raise TimeoutError


class UdpLink:
    """Frames come by UDP. Commands go by UDP, by TCP, or not at all.

    The port stays open whatever becomes of the commands, since some devices close their TCP connection
    between commands and go on sending.
    """

    def __init__(
        self,
        commands: Literal["udp", "tcp"] | None,
        device: tuple[str, int],
        listen: str | None,
        decoder: Decoder,
    ) -> None:
        self._commands, self._device, self._listen, self._decoder = commands, device, listen, decoder
        self._senders, self._order = Senders(decoder.counts), Reordering(decoder.counts)
        self._connection: socket.socket | None = None
        self._splitter = Splitter(decoder.counts)
        self._peer: Any = None
        """The device's socket address. If it takes commands, no other host is listened to."""
        self._configuration = b""
        self.trouble = ""

    def open(self) -> None:
        if self._listen is None:
            family, _, _, _, self._peer = socket.getaddrinfo(*self._device, type=socket.SOCK_DGRAM)[0]
            # This sends nothing. It finds the one address of this machine that faces the device.
            with socket.socket(family, socket.SOCK_DGRAM) as probe:
                probe.connect(self._peer)
                self._port = open_port(probe.getsockname()[0], 0)
            return
        self._port = listen_at(self._listen)
        try:
            if self._commands == "tcp":
                self._dial()
            elif self._commands == "udp":
                self._peer = socket.getaddrinfo(*self._device, self._port.family, socket.SOCK_DGRAM)[0][4]
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.renew()
        self._port.close()

    def send(self, command: bytes) -> None:
        try:
            if self._commands == "udp":
                self._port.sendto(command, self._peer)
            elif self._commands == "tcp":
                (self._connection or self._dial()).sendall(command)
        except OSError as error:
            self.renew()
            self.trouble = cannot_connect(error)
        else:
            self.trouble = ""

    def receive(self, wait: float, patience: float) -> list[Block]:
        sockets = [self._port, self._connection] if self._connection else [self._port]
        ready = select.select(sockets, [], [], wait / 4 if self._order.is_waiting else wait)[0]
        now, arrived = time.monotonic(), time.perf_counter()
        frames = self._answers() if self._connection in ready else []
        frames += self._datagrams(now, patience)
        decoder, blocks = self._decoder, []
        if decoder.id_code in self._senders.moved:  # Another device's values are no change in the grid.
            blocks += decoder.take(self._order.flush(), arrived)
            blocks += decoder.change_device()
        self._senders.moved.clear()
        for frame in frames:
            is_ours = decoder.id_code in (None, id_of(frame)) and not is_of_2024(frame)
            if is_ours and type_of(frame) == FrameType.DATA:
                decoder.hear(frame)
                self._order.add(frame, now)
                continue
            if is_ours and body_of(frame) != self._configuration:
                # The frames before a new configuration, or before the end of a replay, must not wait past it.
                self._configuration = body_of(frame)
                blocks += decoder.take(self._due(now) + self._order.flush(), arrived)
            blocks += decoder.take([frame], arrived)
        return blocks + decoder.take(self._due(now), arrived)

    def renew(self) -> None:
        if self._connection:
            self._connection.close()
            self._splitter.interrupt()
        self._connection = None

    def _dial(self) -> socket.socket:
        self._connection = _connect(self._device)
        self._decoder.counts["reconnections"] += self._peer is not None
        self._peer = self._connection.getpeername()
        return self._connection

    def _answers(self) -> list[bytes]:
        with suppress(OSError):
            if self._connection and (data := self._connection.recv(_READ_BYTES)):
                return self._splitter.feed(data)
        self.renew()
        return []

    def _datagrams(self, now: float, patience: float) -> list[bytes]:
        frames, decoder = [], self._decoder
        for _ in range(_MOST_DATAGRAMS):
            try:
                datagram, address = self._port.recvfrom(_READ_BYTES)
            except (BlockingIOError, ConnectionError):  # Windows reports a refused command here.
                break
            if self._peer and address[0] != self._peer[0]:
                decoder.counts["foreign_frames"] += 1
            else:
                frames += self._senders.frames(
                    datagram, address[:2], now, patience, decoder.wants_configuration
                )
        return frames

    def _due(self, now: float) -> list[bytes]:
        if not (configuration := self._decoder.configuration) or not self._decoder.is_configured:
            return []
        return self._order.due(configuration.id_code, configuration.time_base, self._decoder.rate_hz, now)
