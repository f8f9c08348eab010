import pytest

from wam.errors import WamError
from wam.files import check_output, check_stamp, csv_text, existing_file, stamp, whole_file, write_text


def test_a_failed_write_leaves_the_old_file_and_no_scratch(tmp_path):
    target = tmp_path / "new" / "a.txt"
    write_text(target, "old")

    def fail_halfway():
        with whole_file(target) as scratch:
            scratch.write_text("half")
            raise OSError(28, "No space left on device")

    with pytest.raises(WamError, match=r"cannot be written \(No space left"):
        fail_halfway()
    assert [path.read_text() for path in target.parent.iterdir()] == ["old"]


def test_an_input_is_never_an_output_by_any_name(tmp_path):
    write_text(tmp_path / "a.csv", "")
    (tmp_path / "link.csv").hardlink_to(tmp_path / "a.csv")
    with pytest.raises(WamError, match="also an input"):
        check_output(tmp_path / "link.csv", [".csv"], [None, tmp_path / "a.csv"])


def test_output_names(tmp_path):
    assert check_output(tmp_path / "A.CSV", [".csv"]) == tmp_path / "A.CSV"
    with pytest.raises(WamError, match="must end in"):
        check_output(tmp_path / "a.txt", [".csv"])
    with pytest.raises(WamError, match="folder"):
        check_output(tmp_path, [".csv"])


def test_missing_inputs(tmp_path):
    with pytest.raises(WamError, match="no such file"):
        existing_file(tmp_path / "a.csv")
    with pytest.raises(WamError, match="a folder"):
        existing_file(tmp_path)


def test_a_formula_becomes_text():
    assert [csv_text(text) for text in ("=A1", "@x", "Elm")] == ["'=A1", "'@x", "Elm"]


def test_stamps():
    assert check_stamp(stamp("model", 1), "model", 2, "a") == 1
    with pytest.raises(WamError, match="Upgrade wam"):
        check_stamp(stamp("model", 3), "model", 2, "a")
    with pytest.raises(WamError, match="not a wam model"):
        check_stamp(stamp("recording", 1), "model", 2, "a")
