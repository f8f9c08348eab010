"""A recording served as a PMU. Each client gets a replay of its own, from the first row."""

import select
import socket
import threading
import time
from collections import Counter
from contextlib import suppress
from typing import Self

import numpy as np

from wam.core.errors import Advice, InputError, SettingError
from wam.core.network import listen
from wam.pmu.c37118.addresses import split_address
from wam.pmu.c37118.channel_names import short_names
from wam.pmu.c37118.client import check_id_code
from wam.pmu.c37118.configuration import AnalogChannel, Configuration, Station
from wam.pmu.c37118.encoder import configuration_frame, data_frames, frame
from wam.pmu.c37118.frame_layout import FrameLayout
from wam.pmu.c37118.framing import MOST_BYTES, Command, FrameType, Splitter, body_of, type_of
from wam.pmu.c37118.replay import TIME_BASE, Replay
from wam.pmu.c37118.replay_header import END, STATION, header_texts

MOST_CHANNELS = (MOST_BYTES - 54) // 20
"""A configuration frame takes 54 bytes, and 20 for each analog value."""
MOST_CLIENTS = 64
_MOST_RATE = 0x7FFF
_POLL = 0.1
_ANNOUNCE_SECONDS = 5.0
"""The interval between configurations sent unasked. Devices take a minute, which is long to wait in a test."""
_DATAGRAM_BYTES = 8192
"""Every system sends a datagram of this size. A larger frame is split."""
_FAREWELL = 30.0
"""The seconds that a client has to read the last frames. Closing with its commands unread would discard them.
"""


class Server:
    """A running IEEE C37.118 server, made by `wam.stream`. Use it in a `with` block.

    Attributes
    ----------
    host : str
        The address that it listens on, or sends UDP to.
    port : int
        Its TCP port, or the UDP port that it sends to.
    shortened : dict
        The name that is sent for each channel whose own name does not fit in 16 ASCII characters.
    """

    def __init__(self, replay: Replay, host: str, port: int, id_code: int = 1, to: str | None = None) -> None:
        check_id_code(id_code)
        names = [channel.name for channel in replay.channels]
        if len(names) > MOST_CHANNELS:
            limit = f"it has {len(names):,} channels, and a C37.118 configuration holds {MOST_CHANNELS:,}"
            raise InputError(replay.frames.source, limit, Advice(". Choose some with {channels}."))
        short = short_names(names)
        self.replay = replay
        self.shortened = {name: sent for name, sent in zip(names, short, strict=True) if name != sent}
        nominal = 50 if _is_50_hz(replay) else 60
        station = Station(STATION, id_code, analogs=tuple(map(AnalogChannel, short)), nominal_hz=nominal)
        self.configuration = Configuration(id_code, (station,), _data_rate(replay), TIME_BASE)
        self._layout = FrameLayout(self.configuration)
        self._header = header_texts(short, replay.channels, replay.rate_hz)
        self._closing, self._replayed = threading.Event(), threading.Event()
        self._socket = listen(host, port) if to is None else _aimed_at(to)
        address = self._socket.getsockname() if to is None else self._socket.getpeername()
        self.host: str = address[0]
        self.port: int = address[1]
        self._socket.settimeout(_POLL)
        self._thread = threading.Thread(
            target=self._accept if to is None else self._send_unasked, daemon=True
        )
        self._thread.start()

    def __repr__(self) -> str:
        return f"<Server: {self.replay.frames.source} on {self.host}, port {self.port}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Disconnect all clients, and stop listening."""
        self._closing.set()
        self._thread.join()

    def wait(self, once: bool = False) -> None:
        """Block until the server is closed.

        Parameters
        ----------
        once
            If true, also return when a client has received the whole recording.
        """
        while not (self._closing.wait(_POLL) or (once and self._replayed.is_set())):
            pass

    def _accept(self) -> None:
        clients: list[threading.Thread] = []
        with self._socket:
            while not self._closing.is_set():
                with suppress(TimeoutError, ConnectionError):
                    connection, _ = self._socket.accept()
                    clients = [client for client in clients if client.is_alive()]
                    if len(clients) == MOST_CLIENTS:
                        connection.close()
                        continue
                    clients.append(threading.Thread(target=self._serve, args=(connection,), daemon=True))
                    clients[-1].start()
        for client in clients:
            client.join()

    def _send_unasked(self) -> None:
        """Send the recording once by UDP, whether or not anyone is listening."""
        replay, code, size = self.replay, self.configuration.id_code, self._layout.size
        about = [
            configuration_frame(self.configuration),
            *(frame(FrameType.HEADER, code, t) for t in self._header),
        ]
        row, began, announce_at = 0, time.monotonic(), 0.0
        with self._socket:
            while row < len(replay):
                if self._closing.wait(max(0.0, min(_POLL, replay.due[row] - (time.monotonic() - began)))):
                    return
                if (elapsed := time.monotonic() - began) >= announce_at:
                    announce_at = elapsed + _ANNOUNCE_SECONDS
                    self._send_datagrams(about)
                if (rows := replay.rows_due(row, elapsed)).stop > row:
                    data, row = self._data(rows), rows.stop
                    self._send_datagrams([data[at : at + size] for at in range(0, len(data), size)])
            self._send_datagrams([frame(FrameType.HEADER, code, END)])
        self._replayed.set()
        self._closing.set()

    def _send_datagrams(self, frames: list[bytes]) -> None:
        for whole in frames:
            for at in range(0, len(whole), _DATAGRAM_BYTES):
                with suppress(OSError):  # Nobody may be listening yet.
                    self._socket.send(whole[at : at + _DATAGRAM_BYTES])

    def _serve(self, connection: socket.socket) -> None:
        with connection, suppress(OSError):
            connection.settimeout(_POLL)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._play(connection):
                connection.shutdown(socket.SHUT_WR)
                until = time.monotonic() + _FAREWELL
                with suppress(ConnectionError):
                    while time.monotonic() < until and not self._closing.is_set():
                        with suppress(TimeoutError):
                            if not connection.recv(4096):
                                break
                self._replayed.set()

    def _play(self, connection: socket.socket) -> bool:
        """Obey commands, whatever their ID code, and send the frames that are due. True if all were sent."""
        replay, splitter, code = self.replay, Splitter(Counter()), self.configuration.id_code
        row, reads_headers = 0, False
        began: float | None = None  # None while the data is stopped
        while row < len(replay):
            wait = _POLL if began is None else min(_POLL, replay.due[row] - (time.monotonic() - began))
            if self._closing.is_set():
                return False
            if select.select([connection], [], [], max(0.0, wait))[0]:
                if not (data := connection.recv(4096)):
                    return False
                for order in splitter.feed(data):
                    command = int.from_bytes(body_of(order)[:2]) if type_of(order) == FrameType.COMMAND else 0
                    if command == Command.STOP:
                        began = None
                    elif command == Command.START and began is None:
                        began = time.monotonic() - replay.due[row]
                    reads_headers |= command == Command.SEND_HEADER
                    self._send(connection, self._answer(command))
            if began is not None and (rows := replay.rows_due(row, time.monotonic() - began)).stop > row:
                self._send(connection, self._data(rows))
                row = rows.stop
        if reads_headers:
            self._send(connection, frame(FrameType.HEADER, code, END))
        return True

    def _answer(self, command: int) -> bytes:
        if command == Command.SEND_HEADER:
            return b"".join(frame(FrameType.HEADER, self.configuration.id_code, t) for t in self._header)
        kinds: dict[int, FrameType] = {Command.SEND_CFG1: FrameType.CFG1, Command.SEND_CFG2: FrameType.CFG2}
        return configuration_frame(self.configuration, kinds[command]) if command in kinds else b""

    def _data(self, rows: slice) -> bytes:
        values = self.replay.values(rows)
        # A good STAT, and no frequency or ROCOF: the station measures none.
        fixed = np.broadcast_to([0.0, np.nan, np.nan], (len(values), 3))
        return data_frames(self._layout, self.replay.stamps[rows], np.hstack((fixed, values)))

    def _send(self, connection: socket.socket, data: bytes) -> None:
        """Send all the bytes, however slowly the client reads."""
        rest = memoryview(data)
        while rest and not self._closing.is_set():
            with suppress(TimeoutError):
                rest = rest[connection.send(rest) :]


def _aimed_at(text: str) -> socket.socket:
    """A UDP socket that sends to this address."""
    if not (address := split_address(text)) or text.startswith("tcp://") or not 0 < address[1] <= 0xFFFF:
        raise SettingError("to", f"must be a host and a UDP port, such as 127.0.0.1:4713, not '{text}'.")
    own = socket.socket(socket.AF_INET6 if ":" in address[0] else socket.AF_INET, socket.SOCK_DGRAM)
    try:
        own.connect(address)
    except (OSError, TypeError, UnicodeError) as error:
        own.close()
        raise SettingError("to", f"cannot send to {text}: {getattr(error, 'strerror', error)}.") from error
    return own


def _data_rate(replay: Replay) -> int:
    """The nearest rate that the format can state: whole frames a second, or whole seconds a frame."""
    rate = replay.rate_hz
    if not 1 / _MOST_RATE <= rate <= _MOST_RATE:
        cause = f"IEEE C37.118 cannot state its rate of {rate:g} Hz"
        raise InputError(replay.frames.source, cause, Advice(". Read it with {resample}."))
    return round(rate) if rate > 2 / 3 else -round(1 / rate)


def _is_50_hz(replay: Replay) -> bool:
    columns = [i for i, channel in enumerate(replay.channels) if channel.kind == "frequency"]
    return bool((np.abs(replay.frames.values[:100, columns] - 50) < 5).any())
