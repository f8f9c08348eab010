"""A synthetic PMU, a mock peer and a capture writer, packed with `struct` and not with the codec under test."""

import cmath
import io
import os
import shutil
import socket
import struct
import subprocess
import threading
from contextlib import suppress
from dataclasses import dataclass

import dpkt
import pytest


def _table_entry(byte):
    crc = byte << 8
    for _ in range(8):
        crc = (crc << 1 ^ (0x1021 if crc & 0x8000 else 0)) & 0xFFFF
    return crc


_TABLE = [_table_entry(byte) for byte in range(256)]


@dataclass
class Pmu:
    """Frame k has V = 130 kV + 10k at 0.5 rad, I = 400 A at -2 rad, F = 50 Hz + k mHz, and an analog -k."""

    form: int = 15
    id_code: int = 7
    stations: tuple = ("North",)
    analog: str = "MW"
    version: int = 1
    rate: int = 50

    def seal(self, kind, body, k=0):
        second, part = divmod(k, self.rate)
        stamp = 1_700_000_000 + second, round(part * 1e6 / self.rate)
        data = (
            struct.pack(">BBHHII", 0xAA, kind << 4 | self.version, len(body) + 16, self.id_code, *stamp)
            + body
        )
        crc = 0xFFFF
        for byte in data:
            crc = (crc << 8 & 0xFFFF) ^ _TABLE[crc >> 8 ^ byte]
        return data + struct.pack(">H", crc)

    def configuration(self, kind=3):
        body = struct.pack(">IH", 1_000_000, len(self.stations))
        for i, name in enumerate(self.stations):
            body += name.encode().ljust(16) + struct.pack(">5H", 100 + i, self.form, 2, 1, 1)
            body += b"".join(n.encode().ljust(16) for n in ["V1", "I1", self.analog, *["bit"] * 16])
            body += struct.pack(">4IHH", 1_000_000, 1 << 24 | 10_000, 1, 0xFFFF, 1, 0)
        return self.seal(kind, body + struct.pack(">h", self.rate))

    def cfg3(self, pieces=1):
        """It adds a turn of -0.1 rad to the voltage, and 2x + 3 to the analog."""
        body = struct.pack(">IH", 1_000_000, len(self.stations))
        for i, name in enumerate(self.stations):
            body += bytes([len(name)]) + name.encode() + struct.pack(">H16x4H", 100 + i, self.form, 2, 1, 1)
            body += b"".join(bytes([len(n)]) + n.encode() for n in ["V1", "I1", self.analog, *["bit"] * 16])
            volts, amps = (1, 1) if self.form & 2 else (10, 0.1)
            body += struct.pack(">2xBxff2xBxffffI", 1, volts, 0.1, 9, amps, 0, 2, 3, 0xFFFF)
            body += struct.pack(">fffcIIHH", 1, 2, 3, b"M", 1000, 500, 1, 0)
        body += struct.pack(">h", self.rate)
        indices = [0] if pieces == 1 else [*range(1, pieces), 0xFFFF]
        size = -(-len(body) // pieces)
        return [self.seal(5, struct.pack(">H", n) + body[i * size :][:size]) for i, n in enumerate(indices)]

    def data(self, k, status=0):
        body = struct.pack(">H", status)
        for size, angle, step in ((130_000 + 10 * k, 0.5, 10), (400, -2.0, 0.1)):
            z = cmath.rect(size, angle)
            if self.form & 2:
                body += struct.pack(">ff", *((size, angle) if self.form & 1 else (z.real, z.imag)))
            elif self.form & 1:
                body += struct.pack(">Hh", round(size / step), round(angle * 1e4))
            else:
                body += struct.pack(">hh", round(z.real / step), round(z.imag / step))
        body += struct.pack(">ff", 50 + k / 1000, -0.25) if self.form & 8 else struct.pack(">hh", k, -25)
        body += struct.pack(">fH" if self.form & 4 else ">hH", -k, 0x8001)
        return self.seal(0, body * len(self.stations), k)

    def run(self, start, stop, status=0):
        return b"".join(self.data(k, status) for k in range(start, stop))


@pytest.fixture
def pmu():
    return Pmu


class Line:
    """The mock peer's end of a connection."""

    def __init__(self, connection):
        self.connection, self.send = connection, connection.sendall

    def expect(self, command, id_code=None):
        """Ignore all else, as a strict device does."""
        while len(order := self.connection.recv(18, socket.MSG_WAITALL)) == 18:
            if order[15] == command and id_code in (None, int.from_bytes(order[4:6])):
                return
        raise ConnectionError

    def greet(self, device):
        self.expect(5)
        self.send(device.configuration())
        self.expect(2, device.id_code)


@pytest.fixture
def peer():
    """Start a loopback peer that runs one script for each connection in turn, and give its port."""
    threads = []

    def start(*scripts):
        listener = socket.create_server(("127.0.0.1", 0))
        listener.settimeout(10)

        def serve():
            with listener:
                for script in scripts:
                    with listener.accept()[0] as connection, suppress(ConnectionError):
                        script(Line(connection))

        threads.append(threading.Thread(target=serve, daemon=True))
        port = listener.getsockname()[1]
        threads[-1].start()
        return port

    yield start
    for thread in threads:
        thread.join(10)


class Wire:
    """Made-up packets around given payloads."""

    @staticmethod
    def ip(payload, protocol, host=1, **fields):
        ip = dpkt.ip.IP(
            src=bytes([192, 0, 2, host]), dst=bytes([192, 0, 2, 99]), p=protocol, data=payload, **fields
        )
        return bytes(dpkt.ethernet.Ethernet(data=ip))

    def tcp(self, data, size=1400, first=1000, host=1, port=4712):
        return [
            self.ip(
                dpkt.tcp.TCP(
                    sport=port,
                    dport=50000,
                    seq=(first + at) % 2**32,
                    ack=1,
                    flags=0x18,
                    data=data[at : at + size],
                ),
                6,
                host,
            )
            for at in range(0, len(data), size)
        ]

    @staticmethod
    def save(path, packets):
        buffer = io.BytesIO()
        writer = (dpkt.pcapng if path.suffix == ".pcapng" else dpkt.pcap).Writer(buffer, snaplen=65535)
        for i, packet in enumerate(packets):
            writer.writepkt(packet, 1e9 + i / 100)
        path.write_bytes(buffer.getvalue())
        return path


@pytest.fixture
def wire():
    return Wire()


@pytest.fixture
def tshark():
    """Wireshark's reading of a capture file, as text."""
    if not shutil.which("tshark"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("tshark is not installed")

    def run(path, *options):
        command = ["tshark", "-n", "-r", path, *options]
        return subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout

    return run
