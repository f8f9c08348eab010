"""The monitor against mock devices on the loopback interface, over TCP and each kind of UDP."""

import json
import select
import socket
import struct
import threading
import time
from binascii import crc_hqx
from collections import Counter
from contextlib import ExitStack, closing, suppress
from functools import partial

import numpy as np
import pandas as pd
import pytest

import wam
from wam.pmu.c37118 import Timeouts, split_address, stream_source
from wam.pmu.c37118.capture import read_streams
from wam.pmu.c37118.framing import Splitter, id_of, type_of
from wam.pmu.c37118.pcap import read_packets
from wam.pmu.c37118.tcp_udp import read_flows

HOME = "127.0.0.1"
MODES = ["tcp", "udp", "udp to a set port", "tcp and udp", "spontaneous"]
QUICK = Timeouts(first_connection=2, retry=0.1, silence=0.4, dead=0.6, keep_alive=0.2)
CAPTURES = [
    ("C37.118_1PMU_UDP.pcap", 60),
    ("C37.118_2PMUsInSync_TCP.pcap", 241),
    ("C37.118_4in1PMU_TCP.pcap", 60),
]


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr("wam.monitor.session.stream_source", partial(stream_source, timeouts=QUICK))
    monkeypatch.setattr("wam.monitor.monitor._SILENT_SECONDS", 0.6)
    monkeypatch.setattr("wam.pmu.c37118.client.HEARTBEAT", 0.1)


def seal(kind, body, seconds=0.0, code=7):
    second, part = divmod(round(seconds * 1e6), 10**6)
    data = (
        struct.pack(">BBHHII", 0xAA, kind << 4 | 1, len(body) + 16, code, 1_700_000_000 + second, part) + body
    )
    return data + struct.pack(">H", crc_hqx(data, 0xFFFF))


def configuration(rate=30, code=7, names=("North", "South"), extra=b""):
    body = struct.pack(">IH", 10**6, len(names))
    for name in names:
        body += name.encode().ljust(16) + struct.pack(">7H", 1, 15, 0, 0, 0, 1, 0)
    return seal(3, body + struct.pack(">h", rate) + extra, code=code)


def frames(seconds, rate=30, fall_at=np.inf, status=0, code=7, level=50.0):
    """Two PMUs' frequency, which falls by 0.3 Hz in a second from `fall_at`."""
    times = np.arange(round(seconds * rate)) / rate
    hertz = level - 0.3 * np.clip(times - fall_at, 0, 1)[:, None]
    hertz = hertz + np.random.default_rng(0).normal(0, 5e-4, (len(times), 2))
    bodies = (b"".join(struct.pack(">Hff", status, f, 0) for f in row) for row in hertz)
    return [seal(0, body, t, code) for t, body in zip(times, bodies, strict=True)]


def udp_socket(host=HOME):
    own = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    own.bind((host, 0))
    return own


class Device:
    """Plays a script of payloads, pauses in seconds and functions of itself, once it is asked for data."""

    def __init__(self, mode, config, script, code=None, ready=None):
        self.mode, self.config, self.script, self.code = mode, config, script, code
        self.commands, self.connection, self.started = Counter(), None, False
        self.stopping, self.ready, self.is_deaf = threading.Event(), ready, False
        self.udp = udp_socket()
        self.tcp = socket.create_server((HOME, 0))
        with udp_socket() as free:
            self.target = free.getsockname()
        self.listen = None if mode in ("tcp", "udp") else f"{HOME}:{self.target[1]}"
        self.source = None
        if mode != "spontaneous":
            self.source = f"{mode[:3]}://{HOME}:{getattr(self, mode[:3]).getsockname()[1]}"
        self.thread = threading.Thread(target=self.run, daemon=True)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.thread.join(10)
        self.hang_up()
        self.udp.close()
        self.tcp.close()

    def run(self):
        for step in self.script:
            while not self.started and not self.stopping.is_set():
                self.obey(0.01)
            if self.stopping.is_set():
                return
            if callable(step):
                step(self)
            elif isinstance(step, bytes):
                with suppress(OSError):
                    self.connection.sendall(step) if self.mode == "tcp" else self.udp.sendto(
                        step, self.target
                    )
                self.obey(0 if self.mode == "tcp" else 0.001)
            else:
                self.pause(step)
        self.pause(60)

    def pause(self, seconds):
        until = time.monotonic() + seconds
        while time.monotonic() < until and not self.stopping.is_set():
            self.obey(0.01)

    def hang_up(self):
        if self.connection:
            self.connection.close()
        self.connection = None

    def restart(self, seconds=1.5):
        """Lose power: drop the connection, hear nothing for a while, and wait to be asked again."""
        self.hang_up()
        self.is_deaf = True
        self.pause(seconds)
        self.is_deaf = self.started = False

    def obey(self, wait):
        if self.mode == "spontaneous":
            if not self.started and self.ready.wait(wait):
                self.started = True
                if self.config:
                    self.udp.sendto(self.config, self.target)
            return time.sleep(wait)
        for ready in select.select([self.udp, self.tcp, *filter(None, [self.connection])], [], [], wait)[0]:
            with suppress(OSError):
                if ready is self.tcp:
                    self.hang_up()
                    self.connection = ready.accept()[0]
                elif ready is self.udp:
                    order, sender = ready.recvfrom(99)
                    self.target = sender if self.mode == "udp" else self.target
                    self.answer(order, lambda data: self.udp.sendto(data, self.target))
                elif order := ready.recv(18, socket.MSG_WAITALL):
                    self.answer(order, ready.sendall)
                else:
                    self.hang_up()
        return None

    def answer(self, order, send):
        if not self.is_deaf and self.code in (None, id_of(order)):
            self.commands[order[15]] += 1
            if order[15] == 5 and self.config:
                send(self.config)
            self.started = {1: False, 2: True}.get(order[15], self.started)


@pytest.fixture
def device(monkeypatch):
    """Start a mock. One that sends unasked waits until wam's port is open."""
    from wam.pmu.c37118 import links

    ready, listen_at = threading.Event(), links.listen_at

    def listening(text):
        port = listen_at(text)
        ready.set()
        return port

    monkeypatch.setattr(links, "listen_at", listening)
    with ExitStack() as stack:
        yield lambda *given, **named: stack.enter_context(Device(*given, **named, ready=ready))


@pytest.fixture(scope="module", autouse=True)
def _compiled():
    """Compile the detectors first, so that no datagram is lost while that is done."""
    wam.run_monitor(duration=15, outputs=["dw_*"])


def follow(mock, count, **options):
    host, port = split_address(mock.source) if mock.source else (None, 4712)
    options = {"udp": mock.mode.startswith("udp"), "listen": mock.listen} | options
    blocks, deadline = [], time.monotonic() + 60
    with closing(stream_source(host, port, timeouts=QUICK, **options)) as source:
        while not blocks or blocks[-1].health.frames < count:
            blocks.append(next(source))
            assert time.monotonic() < deadline, blocks[-1].health
    return [block for block in blocks if len(block)]


def watch(mock, duration, **options):
    return wam.run_monitor(mock.source, listen=mock.listen, duration=duration, **options)


def first_alarm(mock, **options):
    """Watch until something is raised."""

    def stop(_):
        raise KeyboardInterrupt

    (alarm,) = watch(mock, 30, on_alarm=stop, **options).alarms
    assert alarm.kind == "data"
    return alarm


def causes(result, kind="data"):
    return [alarm.cause for alarm in result.alarms if alarm.kind == kind]


def grid(result):
    return [alarm for alarm in result.alarms if alarm.kind != "data"]


def captured(public_data, name, code):
    """A public capture's configuration and data frames, and what the capture reader makes of them."""
    path = public_data / "pmu/c37118" / name
    stretches = [bytes(part) for flow in read_flows(read_packets(path), path) for part in flow.stretches()]
    own = [frame for part in stretches for frame in Splitter(Counter()).feed(part) if id_of(frame) == code]
    (stream,) = (stream for stream in read_streams(path) if stream.id_code == code)
    return next(f for f in own if type_of(f) == 3), [f for f in own if type_of(f) == 0], stream.blocks


def assert_same(blocks, expected):
    assert blocks[0].channels == expected[0].channels
    for of in (lambda block: block.values, lambda block: block.start + block.times):
        np.testing.assert_array_equal(*(np.concatenate(list(map(of, side))) for side in (blocks, expected)))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("name", "code"), CAPTURES)
def test_a_public_capture_arrives_as_the_capture_reader_has_it(public_data, device, mode, name, code):
    config, data, expected = captured(public_data, name, code)
    blocks = follow(device(mode, config, data, code), len(data), id_code=code)
    assert_same(blocks, expected)


@pytest.mark.parametrize("mode", MODES)
def test_a_reconnection_while_the_clock_runs_on_is_one_alarm(public_data, device, mode):
    config, data, _ = captured(public_data, *CAPTURES[1])
    result = watch(device(mode, config, [*data[:700], Device.restart, *data[1050:]]), 26)
    (alarm,) = result.alarms
    assert (alarm.kind, alarm.state, alarm.duration) == ("data", "cleared", pytest.approx(7.0))


@pytest.mark.parametrize("mode", MODES[1:])
def test_datagrams_repeated_reordered_and_split_change_nothing(public_data, device, mode):
    config, data, expected = captured(public_data, *CAPTURES[0])
    order = np.argsort(np.arange(len(data)) + np.random.default_rng(1).uniform(0, 5, len(data)))
    script = []
    for n, k in enumerate(order):
        script += [data[k][:20], data[k][20:]] if n % 7 == 0 else [data[k]]
        script += [data[order[n - 3]]] * (n % 10 == 9)
    blocks = follow(device(mode, config, script), len(data))
    assert_same(blocks, expected)
    assert blocks[-1].health.repeated_frames == len(data) // 10


@pytest.mark.parametrize("mode", ["udp", "spontaneous"])
@pytest.mark.parametrize(("host", "code"), [(HOME, 7), (HOME, 8), ("127.0.0.2", 7)])
def test_lost_datagrams_and_a_second_sender_raise_no_grid_alarm(device, mode, host, code):
    rng, script = np.random.default_rng(2), []
    with udp_socket(host) as second:
        others = frames(30, code=code, level=49.5)
        others[5::100] = [configuration(code=code, names=("East", "West"))] * 9
        for k, (ours, theirs) in enumerate(zip(frames(30), others, strict=True)):
            script += [ours] * (k == 0 or rng.random() > 0.03)
            script.append(lambda mock, data=theirs: second.sendto(data, mock.target))
        mock = device(mode, configuration(), script)
        result = watch(mock, 28)
        mock.stopping.set()
        mock.thread.join()
    assert (causes(result), grid(result)) == (["dropout"], [])
    assert result.last.health["foreign_frames" if code == 7 else "unusable_frames"] > 800


def test_another_host_that_takes_over_is_calibrated_afresh(device):
    with udp_socket("127.0.0.2") as second:
        later = [configuration(), *frames(32, level=49.9)[510:]]
        sends = [
            lambda mock, data=data: (second.sendto(data, mock.target), time.sleep(0.001)) for data in later
        ]
        mock = device("spontaneous", configuration(), [*frames(15), 1.0, *sends])
        result = watch(mock, 30)
        mock.stopping.set()
        mock.thread.join()
    assert "configuration" in causes(result)
    assert not grid(result)


def test_frames_are_held_until_their_configuration_comes(device):
    data = frames(20, fall_at=15)
    script = [
        *data[:480],
        *(step for one in data[480:500] for step in (one, 0.06)),
        configuration(),
        *data[500:],
    ]
    result = watch(device("spontaneous", None, script), 19)
    assert "configuration is awaited" in result.alarms[0].message
    assert result.alarms[0].state == "cleared"
    assert [round(alarm.time) for alarm in grid(result)] == [15]


def test_multicast_is_received_on_the_interface_that_is_named(device):
    def aim(mock):
        mock.udp.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton(HOME))
        mock.udp.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_TTL, 0)  # It cannot leave this machine.
        mock.target = "239.255.0.1", mock.target[1]

    mock = device("spontaneous", None, [aim, configuration(), *frames(1)])
    assert follow(mock, 30, listen=f"239.255.0.1:{mock.target[1]}@{HOME}")[-1].health.frames == 30


def test_udp_commands_are_repeated_while_data_flow(device):
    mock = device("udp", configuration(), [step for data in frames(1) for step in (data, 0.03)])
    follow(mock, 30)
    assert mock.commands[2] > 1


def test_udp_data_go_on_when_the_device_closes_its_command_connection(device):
    data = frames(2)
    mock = device("tcp and udp", configuration(), [*data[:20], Device.hang_up, *data[20:]])
    assert follow(mock, 60)[-1].health.frames == 60


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("answers", [True, False])
def test_a_source_that_never_sends(device, mode, answers):
    alarm = first_alarm(device(mode, configuration() if answers else None, []))
    words = "sends no data" if mode in ("tcp", "udp") else "Nothing arrives at"
    assert (words if answers or mode == "spontaneous" else "No configuration has come") in alarm.message


@pytest.mark.parametrize("mode", ["tcp", "udp", "spontaneous"])
def test_the_duration_ends_a_run_whose_source_never_sends(device, cli, mode):
    mock = device(mode, None, [])
    where = [mock.source] if mock.source else ["--listen", mock.listen]
    outcome = cli("monitor", *where, "--no-page", "--json", "--duration", "1.5")
    assert [alarm["cause"] for alarm in json.loads(outcome.out)["alarms"]] == ["silence"]


@pytest.mark.parametrize("mode", ["tcp", "udp", "spontaneous"])
def test_an_unreadable_configuration(device, mode):
    alarm = first_alarm(device(mode, configuration(extra=b"??"), []))
    assert alarm.cause == "configuration"
    assert "longer than its counts" in alarm.message


@pytest.mark.parametrize("mode", ["tcp", "udp", "spontaneous"])
def test_a_wrong_id_code(device, mode):
    alarm = first_alarm(device(mode, configuration(), frames(5), 7), id_code=9)
    assert (
        "ID code is 7, not 9" if mode == "spontaneous" else "ID code, which may not be 9"
    ) in alarm.message


def test_a_device_that_hangs_up_on_a_wrong_id_code(device, monkeypatch):
    monkeypatch.setattr(Device, "answer", lambda mock, *_: mock.hang_up())
    assert "ID code" in first_alarm(device("tcp", None, [])).message


@pytest.mark.parametrize("lacks", ["model", "outputs"])
def test_a_stream_without_the_wanted_channels_is_still_watched(device, lacks):
    from wam.core.resources import bundled

    options = {"model": bundled("data", "demonstration.npz")} if lacks == "model" else {"outputs": ["East:F"]}
    result = watch(device("tcp", configuration(), frames(20, fall_at=15)), 19, **options)
    assert causes(result) == ["configuration"]
    assert [round(alarm.time) for alarm in grid(result)] == [15]


def test_a_configuration_with_no_usable_channel():
    with wam.stream(pd.DataFrame({"time": np.arange(30) / 10, "A:STAT": 0.0}), speed=10) as server:
        result = wam.run_monitor(f"{server.host}:{server.port}")
    assert causes(result) == ["configuration"]
    assert "Nothing is watched" in result.alarms[0].message


def test_a_stream_whose_channels_are_all_empty(device):
    empty = [seal(0, struct.pack(">Hff", 0, np.nan, np.nan) * 2, k / 30) for k in range(200)]
    result = watch(device("tcp", configuration(), empty), 6)
    assert result.alarms[0].time < 5
    assert not grid(result)


@pytest.mark.parametrize("mode", ["tcp", "udp"])
@pytest.mark.parametrize(("stated", "sent"), [(30, 60), (30, 10), (0, 30)])
def test_a_false_rate_is_named_and_an_event_is_still_raised(device, mode, stated, sent):
    result = watch(device(mode, configuration(stated), frames(21, sent, fall_at=15)), 19)
    assert causes(result) == ["rate"]
    assert f"states {stated} frames a second, but its timestamps show {sent}." in result.alarms[0].message
    assert result.alarms[0].time < 5
    assert [round(alarm.time) for alarm in grid(result)] == [15]


def test_a_clock_out_of_sync_does_not_hide_an_event(device):
    result = watch(device("tcp", configuration(), frames(20, fall_at=15, status=0x2000)), 19)
    assert causes(result) == ["clock"]
    assert [round(alarm.time) for alarm in grid(result)] == [15]


@pytest.mark.parametrize("mode", ["tcp", "udp"])
@pytest.mark.parametrize("error", [-3600, -1, 1, 3600, 1e8])
@pytest.mark.parametrize("row", [0, 360])
def test_one_bad_timestamp(device, mode, error, row):
    data = frames(20, fall_at=15)
    data[row] = seal(0, data[row][14:-2], row / 30 + error)
    fell = []
    result = watch(
        device(mode, configuration(), data), 19 if row else 4e3, on_alarm=partial(_stop_at_grid, fell)
    )
    assert causes(result) == ["clock"] if row else causes(result)  # An early first frame looks like a gap.
    assert [alarm.timestamp[:19] for alarm in fell] == ["2023-11-14T22:13:35"]


def _stop_at_grid(seen, alarm):
    if alarm.kind != "data":
        seen.append(alarm)
        raise KeyboardInterrupt


@pytest.mark.parametrize("mode", ["tcp", "udp", "spontaneous"])
@pytest.mark.parametrize("period", [2, 10])
def test_a_slow_source_is_not_a_stopped_one(device, mode, period):
    """Each pause is longer than the shortened waits for a silence and for a dead connection."""
    data = frames(4 * period, 1 / period)
    result = watch(device(mode, configuration(-period), [data[0], 1.3, data[1], 1.3, *data[2:]]), 2 * period)
    assert result.alarms == ()
    assert result.last.health["silences"] == result.last.health["reconnections"] == 0


@pytest.mark.parametrize("listen", ["4713", ":4713", f"{HOME}:0", "239.255.0.1:4713", f"{HOME}:4713@{HOME}"])
def test_a_place_to_listen_must_be_given_in_full(listen):
    with pytest.raises(wam.WamError, match="listen"):
        wam.run_monitor(listen=listen)


def test_a_port_in_use_is_refused():
    with udp_socket() as held, pytest.raises(wam.WamError, match="in use"):
        wam.run_monitor(listen=f"{HOME}:{held.getsockname()[1]}")


def test_wam_stream_sends_udp_unasked_and_says_when_it_ends():
    with udp_socket() as free:
        place = f"{HOME}:{free.getsockname()[1]}"
    table = {"time": np.arange(90) / 30, "A very long name for a frequency": 50 + np.arange(90) / 1024}
    with closing(stream_source(listen=place, timeouts=QUICK)) as source:
        next(source)
        with wam.stream(pd.DataFrame(table), to=place, speed=10):
            blocks = [block for block in source if len(block)]
    name, values = list(table.items())[1]
    assert [channel.name for channel in blocks[0].channels] == [name]
    np.testing.assert_array_equal(np.vstack([block.values for block in blocks])[:, 0], values)
