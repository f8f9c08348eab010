import json


def test_a_sound_case_is_shown_and_drawn(cli, tmp_path):
    outcome = cli("check", "kundur", "--transfer", -100, "--areas", "2,1", "-o", tmp_path / "modes.png")
    assert outcome.code == 0
    assert "-100.0 MW from area 2 to area 1" in outcome.out
    assert outcome.out.endswith("The case can be trusted.\n")
    assert (tmp_path / "modes.png").read_bytes().startswith(b"\x89PNG")


def test_an_untrustworthy_case_is_described_and_fails(cli, public_data):
    folder = public_data / "cases" / "ieee39_gridpack"
    outcome = cli("check", next(folder.glob("*.raw")), "--dyr", next(folder.glob("*.dyr")), "--json")
    assert (outcome.code, json.loads(outcome.out)["trusted"]) == (1, False)
    assert "WSIEG1" in outcome.err


def test_a_raw_file_alone_asks_for_its_dyr(cli, public_data):
    outcome = cli("check", public_data / "cases" / "threebus_sexs" / "ThreeBusMulti.raw")
    assert outcome.code == 1
    assert "--dyr" in outcome.err
