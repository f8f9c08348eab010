import json

import pytest

import wam
from wam.core.resources import bundled


def test_an_outage_is_the_case_with_that_line_deleted(tmp_path, cli):
    records = json.loads(bundled("grid_models", "kundur.json").read_text())
    records["Line"].remove(next(row for row in records["Line"] if (row["bus1"], row["bus2"]) == (7, 8)))
    (tmp_path / "cut.json").write_text(json.dumps(records))
    cut = wam.load_case(tmp_path / "cut.json", transfer=400)
    found = json.loads(cli("check", "kundur", "--transfer", 400, "--outage", "8-7:1", "--json").out)
    for measure in ("frequency_hz", "damping_ratio"):
        assert [m[measure] for m in found["modes"]] == pytest.approx([getattr(m, measure) for m in cut.modes])
    ours = wam.simulate("kundur", transfer=400, outages=["7-8:1"], duration=5)
    assert ours["dw_G1"] == pytest.approx(wam.simulate(cut, duration=5)["dw_G1"], abs=1e-9)


@pytest.mark.parametrize(
    ("outages", "message"),
    [
        (["7-8"], "Name the circuit"),
        (["7-8:1", "7-8:2"], "splits the network"),
        (["7-8:1@3"], "use a trip"),
        (["G22"], "Did you mean 'G2'"),
        (["G1,G2,G3,G4"], "no machine would be left"),
    ],
)
def test_a_bad_outage_is_refused(outages, message):
    with pytest.raises(wam.WamError, match=message):
        wam.load_case("kundur", outages=outages)
