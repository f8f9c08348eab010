"""Joins each sender's datagrams into frames, and keeps a second sender's out of the stream."""

import math
from collections import Counter
from dataclasses import dataclass

from wam.pmu.c37118.framing import FrameType, Splitter, id_of, type_of

_MOST_SENDERS, _MOST_CODES = 64, 1024
"""More than share one port in practice. The bounds keep stray traffic from using up memory."""


@dataclass
class _Sender:
    splitter: Splitter
    configuration: bytes = b""
    """Its latest CFG-2, in case it takes over."""


@dataclass
class _Owner:
    address: tuple[str, int]
    last_data: float = -math.inf


class Senders:
    """An ID code belongs to the first address that uses it, until that has stopped and another sends data."""

    def __init__(self, counts: Counter[str]) -> None:
        self._counts = counts
        self._senders: dict[tuple[str, int], _Sender] = {}
        self._owners: dict[int, _Owner] = {}
        self.moved: set[int] = set()
        """The ID codes that have passed to another host, for the caller to clear."""

    def frames(
        self, datagram: bytes, address: tuple[str, int], now: float, patience: float, unconfigured: bool
    ) -> list[bytes]:
        """The frames that this datagram completes and that belong to their stream."""
        sender = self._senders.pop(address, None) or _Sender(Splitter(self._counts))
        self._senders[address] = sender
        if len(self._senders) > _MOST_SENDERS:
            del self._senders[next(iter(self._senders))]
        kept = []
        for frame in sender.splitter.feed(datagram):
            code, kind = id_of(frame), type_of(frame)
            if kind == FrameType.COMMAND:
                continue
            if kind == FrameType.CFG2:
                sender.configuration = frame
            self._owners[code] = owner = self._owners.pop(code, None) or _Owner(address)
            if len(self._owners) > _MOST_CODES:
                del self._owners[next(iter(self._owners))]
            is_near = owner.address[0] == address[0]
            if kind == FrameType.DATA and owner.address != address and now - owner.last_data > patience:
                owner.address = address
                if not is_near:
                    self.moved.add(code)
                if sender.configuration and id_of(sender.configuration) == code:
                    kept.append(sender.configuration)
            # Some devices send their configuration from another port than their data.
            if owner.address == address or (kind != FrameType.DATA and is_near and unconfigured):
                kept.append(frame)
                owner.last_data = now if kind == FrameType.DATA else owner.last_data
            else:
                self._counts["foreign_frames"] += 1
        return kept
