"""Puts a device's own time stamps on this computer's monotonic clock."""

from collections import deque

from wearcam.vocabulary import NS_PER_S

_DRIFT = 0.001  # how much slower than ours a device's clock may run
_MAX_TRANSIT_NS = NS_PER_S // 2
_BURST_NS = NS_PER_S // 10


class DeviceClock:
    """Delivery only ever adds delay, so the frame that came soonest after its stamp gives the offset."""

    def __init__(self, period_ns: int) -> None:
        self._nominal_period_ns = period_ns
        self._offset_ns: int | None = None
        self._recent_ns: deque[int] = deque(maxlen=31)
        self._arrival_ns = self._gap_ns = self._burst_end_ns = 0

    def capture_ns(self, stamp_ns: int | None, arrival_ns: int) -> int:
        t_ns, gap_ns = arrival_ns, arrival_ns - self._arrival_ns if self._recent_ns else 0
        # A demuxer keeps the last pictures before a silence until it ends, so these may truly be old.
        if gap_ns > max(_MAX_TRANSIT_NS, 2.5 * self._gap_ns):
            self._burst_end_ns = arrival_ns + _BURST_NS
        self._arrival_ns, self._gap_ns = arrival_ns, gap_ns
        if stamp_ns is not None:
            if self._offset_ns is not None:
                predicted_ns = stamp_ns + self._offset_ns + round(_DRIFT * self.period_ns)
                # Beyond this the stamps have jumped, or run at another speed than they claim.
                if arrival_ns - predicted_ns < _MAX_TRANSIT_NS or arrival_ns < self._burst_end_ns:
                    t_ns = min(predicted_ns, arrival_ns)
            self._offset_ns = t_ns - stamp_ns
        self._recent_ns.append(max(t_ns, self._recent_ns[-1] + 1) if self._recent_ns else t_ns)
        return self._recent_ns[-1]

    @property
    def period_ns(self) -> int:
        """As measured, since streams often claim a rate that they do not have."""
        recent = self._recent_ns
        if len(recent) < 2 or recent[-1] - recent[0] < NS_PER_S // 4:
            return self._nominal_period_ns
        return (recent[-1] - recent[0]) // (len(recent) - 1)
