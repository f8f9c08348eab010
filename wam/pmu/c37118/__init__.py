"""IEEE C37.118 synchrophasor streams: the codec, a client, a server that replays recordings, and captures."""

from wam.pmu.c37118.addresses import split_address
from wam.pmu.c37118.blocks import Block, Health
from wam.pmu.c37118.channel_names import short_names
from wam.pmu.c37118.client import Timeouts, stream_source
from wam.pmu.c37118.replay import file_source

__all__ = ["Block", "Health", "Timeouts", "file_source", "short_names", "split_address", "stream_source"]
