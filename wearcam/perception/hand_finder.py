"""Finds the hands in the head view, with whichever of colour, thermal and depth are there."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import cv2
import numpy as np

from wearcam.calibration import Calibration, Lens, mismatch, same_shape
from wearcam.perception.fusion import Fusion
from wearcam.perception.lining_up import LiningUp
from wearcam.perception.measurements import LEVELS, Measurements, grid_size_px, measure
from wearcam.perception.model import Model
from wearcam.perception.pictures import resized
from wearcam.perception.registration import Registration
from wearcam.perception.segmentation import HandMap, colour_map
from wearcam.ticks import Frame
from wearcam.vocabulary import MAX_SIDE_PX, NS_PER_S, Slot

MAX_SKEW_NS = NS_PER_S // 40  # a hand moves about a finger's width in this time
_MIN_CONTRAST = 5.0  # grey levels; in less light the colour net only guesses
_MIN_DEPTH_SAMPLES = 10


@dataclass(frozen=True)
class FoundHands:
    hand_map: HandMap
    size_px: tuple[int, int]  # of the picture that it covers
    colour: HandMap | None = None
    measured: Measurements | None = None
    heat_ratios: np.ndarray | None = None
    lens: Lens | None = None

    def position_m(self, side: int) -> list[float] | None:
        """The middle of the hand's visible surface: x right, y down and z ahead of the head camera."""
        if self.measured is None or (nearness := self.measured.nearness) is None or self.lens is None:
            return None
        rows, columns = np.nonzero(self.hand_map.hands[side] & (nearness > 0))
        if len(rows) < _MIN_DEPTH_SAMPLES:
            return None
        share = (np.array([[columns.mean(), rows.mean()]]) + 0.5) / nearness.shape[::-1]
        return (self.lens.rays(share)[0] / float(np.median(nearness[rows, columns]))).round(4).tolist()


def net_inputs(size_px: tuple[int, int], colour: np.ndarray | None, measured: Measurements) -> list[np.ndarray]:
    """For the multi-encoder net: colour, thermal and depth. A missing one is all zero."""
    blank = np.zeros(size_px[::-1], np.uint8)
    distance = None if measured.nearness is None else np.minimum(measured.nearness * 20, LEVELS - 1).astype(np.uint8)
    heat, relief, distance = (
        blank if plane is None else cv2.resize(plane, size_px, interpolation=cv2.INTER_NEAREST_EXACT)
        for plane in (measured.heat_levels, measured.relief_levels, distance)
    )
    return [
        np.dstack([blank] * 3) if colour is None else resized(colour, size_px),
        heat[..., None],
        np.dstack([relief, distance]),
    ]


class HandFinder:
    """`problem` says why thermal or depth pictures are going unused, and how to put that right."""

    def __init__(self, model: Model, calibration: Calibration | None, has_head_camera: bool) -> None:
        self._model, self._calibration, self._has_head_camera = model, calibration, has_head_camera
        self.problem: str | None = None
        self._fusion = Fusion()
        self._registration: Registration | None = None
        self._size_px = self._grid_px = (0, 0)
        self._thermal: tuple[Frame, np.ndarray] | None = None
        self._lining_up = LiningUp()

    def _thermal_picture(self, frame: Frame, colour: np.ndarray | None, has_depth: bool) -> np.ndarray | None:
        picture, previous = frame.decode(MAX_SIDE_PX), self._thermal
        if picture is None:
            return None
        self._thermal = frame, picture
        if self._has_head_camera or has_depth:
            self.problem = mismatch(self._calibration, picture, frame.serial, colour)
        is_repeat = previous and previous[0].capture_ns != frame.capture_ns and np.array_equal(previous[1], picture)
        return None if self.problem or is_repeat else picture

    def _lay_grid(self, size_px: tuple[int, int], is_registered: bool) -> None:
        self._size_px = size_px
        if (grid_px := grid_size_px(size_px)) != self._grid_px:
            self._grid_px, self._fusion, self._registration = grid_px, Fusion(), None
        if is_registered and self._calibration and not self._registration:
            self._registration = Registration(self._calibration, grid_px)

    def find(self, t_ns: int, colour: np.ndarray | None, frames: Mapping[Slot, Frame]) -> FoundHands | None:
        """`frames` holds the nearest thermal and depth frames. None if nothing can be seen."""
        self.problem = self.problem if "thermal" not in frames and self._thermal else None
        is_lit = colour is not None and (not frames or colour[::8, ::8].std() >= _MIN_CONTRAST)
        # In the dark, a late picture is better than none.
        frames = {
            slot: frame for slot, frame in frames.items() if not is_lit or abs(frame.capture_ns - t_ns) <= MAX_SKEW_NS
        }
        depth_mm = frames["depth"].decode(MAX_SIDE_PX) if "depth" in frames else None
        thermal = (
            self._thermal_picture(frames["thermal"], colour, depth_mm is not None) if "thermal" in frames else None
        )
        if colour is not None and depth_mm is not None and not same_shape(colour.shape, depth_mm.shape):
            self.problem, depth_mm = (
                "depth has another shape than the head picture; give depth that is aligned to it",
                None,
            )
        if thermal is None and depth_mm is None:
            if colour is None or (not is_lit and self._grid_px != (0, 0)):
                return None
            seen = colour_map(self._model, colour)
            return FoundHands(seen, colour.shape[1::-1], seen)
        is_registered = thermal is not None and (self._has_head_camera or depth_mm is not None)
        lens = (frames["depth"].lens if "depth" in frames else None) or (
            self._calibration.head if self._calibration else None
        )
        view = next((each for each in (colour, depth_mm, None if is_registered else thermal) if each is not None), None)
        self._lay_grid(view.shape[1::-1] if view is not None else lens.size_px, is_registered)  # type: ignore[union-attr]
        measured = measure(thermal, depth_mm, self._grid_px, self._registration if is_registered else None)
        return self._fused(colour if is_lit else None, measured, lens)

    def _fused(self, colour: np.ndarray | None, measured: Measurements, lens: Lens | None) -> FoundHands | None:
        seen = None if colour is None else colour_map(self._model, colour).on_grid(self._grid_px)
        if seen and measured.warmth is not None:
            measured = replace(measured, warmth=self._lining_up(measured.warmth, seen, measured.nearness is not None))
        if self._lining_up.is_miscalibrated:
            self.problem = "the thermal picture does not line up with the colour one; run wearcam calibrate again"
            measured = Measurements(None, None, measured.nearness)
        if not seen and measured.warmth is None and measured.nearness is None:
            return None
        fused = self._fusion.with_colour(seen, measured) if seen else self._fusion.without_colour(measured)
        if net := self._model.multimodal_net:
            inputs = net_inputs(self._model.manifest.segmentation_size_px, colour, measured)
            fused = HandMap.of(net(*(each[None] for each in inputs))[0][0]).on_grid(self._grid_px)
        return FoundHands(fused, self._size_px, seen, measured, self._fusion.heat_ratios, lens)
