import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from wam.errors import WamError
from wam.pmu import read_recording

TIME = np.arange(100) / 25
DATA = np.random.default_rng(0).normal(size=(100, 2))
MATRIX = np.c_[TIME, DATA]


@pytest.mark.parametrize(
    ("variables", "names"),
    [
        ({"x": MATRIX}, ("x_2", "x_3")),
        ({"x": MATRIX.T, "names": np.array(["t", "a", "b"], object)}, ("a", "b")),
        ({"t": TIME, "x": DATA, "names": np.array(["a", "b"])}, ("a", "b")),
        ({"t": TIME, "a": DATA[:, 0], "b": DATA[:, 1:], "note": "text"}, ("a", "b")),
        ({"s": {"Fs": 25, "a": DATA[:, 0], "b": DATA[:, 1]}}, ("a", "b")),
        ({"time": TIME, "p": {"f": DATA[:, 0]}, "q": {"f": DATA[:, 1]}}, ("p:f", "q:f")),
        ({"raw": np.array([["time", "a", "b"], *MATRIX.tolist()], object)}, ("a", "b")),
    ],
)
def test_matlab_layouts(tmp_path, variables, names):
    savemat(tmp_path / "a.mat", variables)
    found = read_recording(tmp_path / "a.mat")
    assert (found.names, found.rate_hz) == (names, 25)
    assert_array_equal(found.values, DATA)


def test_matlab_7_3_and_a_cut_file(tmp_path):
    path = tmp_path / "a.mat"
    with h5py.File(path, "w", userblock_size=512) as file:
        file["s/x"] = MATRIX.T
        for name in "tab":
            file[f"#refs#/{name}"] = np.array([[ord(name)]], np.uint16)
            file[f"#refs#/{name}"].attrs["MATLAB_class"] = np.bytes_("char")
        file["s/names"] = np.array([[file[f"#refs#/{name}"].ref] for name in "tab"], h5py.ref_dtype)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    assert_array_equal(read_recording(path).take(["a", "b"]), DATA)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(WamError, match="not a whole MATLAB"):
        read_recording(path)


def comtrade_texts(hertz, rate):
    time = np.arange(rate) / rate
    turn = 2 * np.pi * hertz * time + 0.5
    wave = 100 * np.sqrt(2) * (np.cos(turn) + 0.05 * np.cos(3 * turn))
    configuration = (
        "S,1,1999\n3,2A,1D\n1,Va,A,,kV,0.001,0,0,-999999,999999,1,1,P\n2,Field,,,V,1,0,0,-99,99,1,1,P\n"
        f"1,Trip,,,0\n50\n1\n{rate},{rate}\n01/02/2024,10:00:00.000000\n01/02/2024,10:00:00.500000\nASCII\n1\n"
    )
    return configuration, [
        f"{i + 1},{1e6 * t:.0f},{1000 * wave[i]:.0f},24,{t >= 0.5:d}\n" for i, t in enumerate(time)
    ]


@pytest.mark.parametrize(("hertz", "rate"), [(50, 1000), (48, 4800), (52, 1920)])
@pytest.mark.parametrize("suffix", [".cfg", ".dat", ".cff"])
def test_waveforms_off_nominal_become_phasors(tmp_path, hertz, rate, suffix):
    configuration, lines = comtrade_texts(hertz, rate)
    data = "".join(lines)
    (tmp_path / "a.cfg").write_text(configuration)
    (tmp_path / "a.dat").write_text(data)
    (tmp_path / "a.cff").write_text(
        f"--- file type: CFG ---\n{configuration}--- file type: DAT ASCII ---\n{data}"
    )
    found = read_recording(tmp_path / f"a{suffix}")
    exact = 100 * np.exp(1j * (2 * np.pi * (hertz - 50) * found.time + 0.5))
    assert_allclose(found["Va:VM"] * np.exp(1j * np.radians(found["Va:VA"])), exact, rtol=1e-3)
    assert_allclose(found["Va:F"], hertz, atol=0.005)
    assert_allclose(found["Field"], 24)
    assert_array_equal(found["Trip:D"], found.time >= 0.5)


def test_a_comtrade_record_that_is_not_whole(tmp_path):
    configuration, lines = comtrade_texts(50, 1000)
    (tmp_path / "a.cfg").write_text(configuration)
    with pytest.raises(WamError, match=r"a\.dat, which is missing"):
        read_recording(tmp_path / "a.cfg")
    (tmp_path / "a.dat").write_text("".join(lines[:500]))
    with pytest.raises(WamError, match="ends before"):
        read_recording(tmp_path / "a.cfg")
    (tmp_path / "a.cfg").write_text(configuration.replace("1000,1000", "1000,9000000000"))
    with pytest.raises(WamError, match="over the limit"):
        read_recording(tmp_path / "a.cfg")


def test_a_fault_recorder_file(public_data):
    voltage = read_recording(public_data / "pmu/comtrade/test2.cfg")["VA_GC1:VM"]
    assert_allclose([voltage[0], voltage.min()], [7.57, 5.4], atol=0.06)


@pytest.mark.parametrize(
    "header",
    [
        "Time,A,A,B,B\nT,F,VM,F,VM\nsec,HZ,KV,HZ,KV\n,Ln:1,Ln:1,Ln:2,Ln:2\n",
        "Export of Monday\n\n,A,,B,\nTime,F,VM,F,VM\ns,Hz,kV,Hz,kV\n",
    ],
)
def test_a_header_of_several_rows(tmp_path, header):
    (tmp_path / "a.csv").write_text(header + "".join(f"{i},60.1,200,60.2,201\n" for i in range(9)))
    found = read_recording(tmp_path / "a.csv", outputs=["*f"])
    assert (found.names, found.outputs, len(found)) == (("A:F", "A:VM", "B:F", "B:VM"), ("A:F", "B:F"), 9)
    assert [channel.unit for channel in found.channels] == ["Hz", "kV"] * 2


def test_repeated_names_hexadecimal_status_and_the_order_of_dates(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("time,f,f,stat\n01/02/2024 23:59:59,1,2,0x0000\n02/02/2024 00:00:00,1,2,0x0800\n")
    found = read_recording(path, dates="day-first")
    assert (found.names, found.rate_hz, found["stat"][1]) == (("f", "f_2", "stat"), 1, 2048)


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ",")])
def test_a_large_ragged_file(tmp_path, separator, mark):
    values = np.random.default_rng(0).normal(size=(20_000, 4))
    rows = [[str(i), *map(str, row)] for i, row in enumerate(values.tolist())]
    rows[700].pop()
    rows[900] += ["", ""]
    rows.insert(1000, ["# restarted"])
    text = "\n".join(separator.join(row) for row in [["t", *"abcd"], *rows])
    (tmp_path / "a.csv").write_text(text.replace(".", mark))
    values[700, -1] = np.nan
    assert_array_equal(read_recording(tmp_path / "a.csv", repair=False).values, values)
