"""The labelling page's masks: it shows them, and tracks anew from a box that the user draws."""

import bisect
import threading
from typing import Any

import flask
import numpy as np
from pydantic import ValidationError

from wearcam.errors import WearcamError, cause_of, first_problem
from wearcam.learning.autolabel import autolabel
from wearcam.learning.moments import lead_slot
from wearcam.learning.takes import Take
from wearcam.perception.model import Model
from wearcam.perception.pictures import with_outlines
from wearcam.recording import masks

_MAX_AGE_S = 0.06


class MaskEditor:
    def __init__(self, app: flask.Flask, model: Model, take: Take) -> None:
        self._model, self._take, self._folder = model, take, take.folder / masks.MASKS
        self.slot, self._times_s = lead_slot(take), masks.mask_times_s(self._folder)
        self._job: threading.Thread | None = None
        self._stopping, self._starting = threading.Event(), threading.Lock()
        self._error: str | None = None
        app.add_url_rule("/masks", "masks", self._answer, methods=["GET", "POST"])

    def _nearest_s(self, t_s: float) -> float:
        after = bisect.bisect(self._times_s, t_s)
        return min(self._times_s[max(after - 1, 0) : after + 1], key=lambda each: abs(each - t_s))

    def outlined(self, image_bgr: np.ndarray, t_s: float) -> np.ndarray:
        nearest_s = self._nearest_s(t_s)
        return (
            with_outlines(image_bgr, masks.read_mask(self._folder, nearest_s))
            if abs(nearest_s - t_s) <= _MAX_AGE_S
            else image_bgr
        )

    def _track(self, drawn: masks.DrawnBox, stopping: threading.Event) -> None:
        try:
            autolabel(self._model, self._take, self._folder, drawn, stopping)
        except (WearcamError, OSError) as error:
            self._error = cause_of(error)

    def _restart(self) -> None:
        try:
            drawn = masks.DrawnBox.model_validate_json(flask.request.get_data())
        except ValidationError as error:
            raise WearcamError(first_problem(error)) from None
        drawn.t_s = self._nearest_s(drawn.t_s)
        with self._starting:
            self._stopping.set()
            if self._job:
                self._job.join()
            self._stopping, self._error = threading.Event(), None
            self._job = threading.Thread(target=self._track, args=(drawn, self._stopping), name="tracker", daemon=True)
            self._job.start()

    def _answer(self) -> dict[str, Any]:
        if flask.request.method == "POST":
            self._restart()
        is_busy, index = bool(self._job and self._job.is_alive()), masks.read_index(self._folder)
        flags = [{"t_s": frame.t_s, "flag": frame.flag} for frame in (index.frames if index else ()) if frame.flag]
        return {"flags": flags, "is_busy": is_busy, "error": self._error}
