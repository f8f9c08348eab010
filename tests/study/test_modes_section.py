from dataclasses import replace

import wam
from wam.report.modes import modes_section


def test_a_mode_that_was_found_is_not_called_the_least_damped_of_the_case():
    case = wam.load_case("kundur")
    recording = wam.simulate(case, duration=40, amplitude=0.01, noise=0.01)
    found = wam.estimate_modes(recording)
    local = replace(found, modes=(max(found.modes, key=lambda mode: mode.frequency_hz),))
    (finding,) = modes_section(case, recording, local).findings
    assert "1 of the case's 3 rotor modes was found. It was put at 1.3" in finding
