"""What follows a running monitor, such as the recorder of events or the page's archive."""

from collections.abc import Sequence

from wam.core.arrays import Flags, Floats
from wam.monitor.alarms import Alarm
from wam.recording import Channel


class Listener:
    """Hears of frames and alarms in the order of the stream, on the monitor's thread. It must not keep it waiting.

    Times are seconds on the monitor's axis, which never goes back.
    """

    def configured(self, channels: Sequence[Channel], rate_hz: float) -> None:
        """The frames that follow have these channels."""

    def frames(self, times: Floats, values: Floats, flags: Flags) -> None:
        """A few frames as they came, with each value's `Quality`. Copy what is to be kept."""

    def idle(self) -> None:
        """No frames have come for half a second."""

    def alarm(self, alarm: Alarm) -> None:
        """An alarm was raised, updated or cleared. Its `time` and `timestamp` tie the axis to the date."""

    def finish(self) -> None:
        """The run has ended."""
