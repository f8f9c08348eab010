import json
import random
import re

import dpkt
import numpy as np
import pytest

import wam
from wam.pmu import read_frames
from wam.pmu.c37118.capture import read_streams

PUBLIC = {"C37.118_2PMUsInSync_TCP.pcap": {241: 1501, 60: 1501}, "C37.118_4in1PMU_TCP.pcap": {60: 1342}}
_NUMBERS = re.compile(
    r'Phasor #\d+: ".*", +(\S+)[VA] ∠ *(\S+)°|actual frequency: (\S+)Hz|change of frequency: (\S+)Hz/s'
    r'|Analog value #\d+: ".*", (\S+)|status word #\d+: (0x\w+)'
)


@pytest.mark.parametrize("name", PUBLIC)
def test_public_captures_decode_whole(public_data, cli, name):
    facts = json.loads(cli("inspect", public_data / "pmu/c37118" / name, "--json").out)
    assert [stream["frames"] for stream in facts["streams"]] == list(PUBLIC[name].values())
    assert not any(count for stream in facts["streams"] for count in list(stream.values())[2:])
    assert (facts["samples"], facts["rate_hz"]) == (PUBLIC[name][60], 50)
    assert facts["start"][:22] in ("2008-08-01T16:01:19.24", "2008-08-01T16:10:02.14")


@pytest.mark.parametrize("name", PUBLIC)
def test_tshark_agrees_on_every_value(public_data, tshark, name):
    path = public_data / "pmu/c37118" / name
    frames = tshark(path, "-O", "synphasor").split("Synchrophasor Protocol, Data Frame")[1:]
    for stream in read_streams(path):
        own = [text for text in frames if int(re.search(r"source ID\): (\d+)", text)[1]) == stream.id_code]
        theirs = [
            [int(x, 16) if "x" in x else float(x) for found in _NUMBERS.findall(text) for x in found if x]
            for text in own
        ]
        measured = [not channel.name.endswith(":STAT") for channel in stream.blocks[0].channels]
        ours = np.vstack([block.values for block in stream.blocks])[:, measured]
        assert len(ours) == PUBLIC[name][stream.id_code]
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=5.1e-4)  # it prints three decimals
        fractions = [float(re.search(r"Fraction of second: (\S+)", text)[1]) / 1000 for text in own]
        times = np.concatenate([block.start + block.times for block in stream.blocks])
        assert np.abs((times - fractions + 0.5) % 1 - 0.5).max() < 2e-6


@pytest.mark.parametrize("suffix", [".pcap", ".pcapng"])
def test_segments_reordered_repeated_overlapping_and_wrapping(pmu, wire, tmp_path, suffix):
    data = pmu().configuration() + pmu().run(0, 200)
    packets = wire.tcp(data, 100, 2**32 - 3000) + wire.tcp(data, 170, 2**32 - 3000)[::3]
    random.Random(0).shuffle(packets)
    frames = read_frames(wire.save(tmp_path / f"a{suffix}", packets))
    assert frames.values[:, 7].tolist() == [-k for k in range(200)]


def test_a_late_start_a_missed_packet_a_bad_status_and_a_cut_file(pmu, wire, tmp_path):
    device = pmu()
    packets = wire.tcp(
        device.run(0, 10) + device.configuration() + device.data(10, 0x8000) + device.run(11, 99), 100
    )
    del packets[20]
    path = wire.save(tmp_path / "a.pcap", packets)
    path.write_bytes(path.read_bytes()[:-30])
    frames = read_frames(path)
    assert 93 <= len(frames.times) < 98
    assert np.isnan(frames.values[10, 1:8]).all()
    np.testing.assert_allclose(wam.read_recording(path)["MW"][:95], -np.arange(95), atol=1e-9)
    assert frames.origin["streams"][0]["cut_frames"] == 2


def test_udp_with_a_fragmented_configuration(pmu, wire, tmp_path):
    device = pmu(stations=tuple("ABCDE"))
    first, *rest = (
        bytes(dpkt.udp.UDP(sport=4713, dport=4713, ulen=8 + len(frame), data=frame))
        for frame in (device.configuration(), *map(device.data, range(20)))
    )
    fragments = [wire.ip(first[1480:], 17, id=5, offset=185), wire.ip(first[:1480], 17, id=5, mf=1)]
    path = wire.save(tmp_path / "a.pcap", fragments + [wire.ip(datagram, 17) for datagram in rest])
    assert wam.read_recording(path)["E:MW"].tolist() == [-k for k in range(20)]


def test_streams_are_joined_on_time(pmu, wire, tmp_path):
    north, south = pmu(), pmu(0, 8, ("South",), "Q")
    packets = wire.tcp(north.configuration() + north.run(0, 30))
    packets += wire.tcp(south.configuration() + south.run(20, 60), host=2)
    packets += wire.tcp(north.configuration() + north.run(50, 70), port=5000)  # it has dialled again
    recording = wam.read_recording(wire.save(tmp_path / "a.pcap", packets), repair=False)
    k = np.arange(70.0)
    np.testing.assert_array_equal(recording["MW"], np.where((k < 30) | (k >= 50), -k, np.nan))
    np.testing.assert_array_equal(recording["Q"], np.where((k >= 20) & (k < 60), -k, np.nan))


def test_refusals(pmu, wire, tmp_path):
    def sent(device):
        return device.configuration() + device.run(0, 9)

    cases = {
        "no IEEE C37.118 data": wire.tcp(b"GET / HTTP/1.1"),
        "no configuration frame explains the data of ID 7": wire.tcp(pmu().run(0, 9)),
        "share no time grid": wire.tcp(sent(pmu())) + wire.tcp(sent(pmu(rate=60)), host=2),
    }
    for message, packets in cases.items():
        with pytest.raises(wam.WamError, match=message):
            wam.read_recording(wire.save(tmp_path / "a.pcap", packets))
    (tmp_path / "a.pcap").write_text("time,f\n0,50\n")
    with pytest.raises(wam.WamError, match="not a pcap"):
        wam.read_recording(tmp_path / "a.pcap")


@pytest.mark.parametrize("suffix", [".pcap", ".pcapng"])
def test_a_fuzzed_capture_is_refused_or_gives_only_true_values(pmu, wire, tmp_path, suffix):
    path, rng, read = tmp_path / f"a{suffix}", random.Random(2), 0
    whole = wire.save(path, wire.tcp(pmu().configuration() + pmu().run(0, 30), 90)).read_bytes()
    for _ in range(300):
        data = bytearray(whole)
        for _ in range(rng.randint(1, 5)):
            data[rng.randrange(rng.choice([150, len(data), len(data)]))] = rng.choice(
                [0, 255, rng.randrange(256)]
            )
        path.write_bytes(data[: rng.choice([None, None, rng.randrange(len(data))])])
        try:
            frames = read_frames(path)
        except wam.WamError:
            continue
        read += 1
        # A damaged port number makes a second stream, with columns of its own.
        analog = np.fmax.reduce(frames.values[:, 7::9], axis=1)
        np.testing.assert_allclose(np.diff(analog), -50 * np.diff(frames.times), atol=1e-6)
    assert read > 30


@pytest.mark.parametrize("form", [0, 1])
def test_tshark_agrees_on_integers_scaled_by_cfg3(pmu, wire, tshark, tmp_path, form):
    device = pmu(form, version=2)
    path = wire.save(tmp_path / "a.pcap", wire.tcp(device.cfg3()[0] + device.data(5)))
    text = tshark(path, "-O", "synphasor").split("Data Frame")[-1]
    theirs = [int(x, 16) if "x" in x else float(x) for found in _NUMBERS.findall(text) for x in found if x]
    np.testing.assert_allclose(read_frames(path).values[0, 1:], theirs, rtol=1e-7, atol=5.1e-4)
