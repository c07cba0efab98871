"""What the labelling page asks of its server."""

import hashlib
import math
import threading
from pathlib import Path
from typing import Any

import flask
from pydantic import BaseModel, ValidationError

from wearcam.capture.seeking import Seeker
from wearcam.errors import WearcamError, first_problem
from wearcam.learning.guesses import Guesser
from wearcam.learning.routine import PAPER_GRASPS
from wearcam.learning.takes import Take
from wearcam.perception.model import Model
from wearcam.perception.pictures import jpeg, stretched
from wearcam.recording.folder import labels_file
from wearcam.recording.labels import MAX_LABEL_BYTES, Label, labels_text, parse_labels, read_labels, write_labels
from wearcam.vocabulary import NS_PER_S
from wearcam.web.mask_editor import MaskEditor
from wearcam.web.server import new_app

_MIN_SIDE_PX = 300


class _Save(BaseModel):
    revision: str
    labels: list[Label]


def _revision(path: Path) -> str:
    return hashlib.sha256(path.read_bytes() if path.exists() else b"").hexdigest()


def labelling_app(model: Model, take: Take, guesser: Guesser) -> flask.Flask:
    app, path, saving = new_app(MAX_LABEL_BYTES), labels_file(take.folder), threading.Lock()
    seekers: dict[str, Seeker] = {slot: Seeker(source) for slot, source in take.footage.items()}
    frame_s = min(source.period_ns for source in take.footage.values()) / NS_PER_S

    editor = MaskEditor(app, model, take) if take.has_masks else None

    @app.get("/")
    def page() -> str:
        return flask.render_template(
            "label.html",
            name=take.folder.resolve().name,
            token=app.config["TOKEN"],
            views=seekers,
            masked=editor and editor.slot,
            grasps=PAPER_GRASPS,
        )

    @app.get("/labels")
    def labels() -> dict[str, Any]:
        with saving:
            return {
                "revision": _revision(path),
                "labels": read_labels(path) if path.exists() else [],
                "duration_s": take.duration_s,
                "frame_s": frame_s,
            }

    @app.put("/labels")
    def save() -> dict[str, str]:
        try:
            wanted = _Save.model_validate_json(flask.request.get_data())
            checked = parse_labels(labels_text(wanted.labels), take.duration_s + 1)
        except ValidationError as error:
            raise WearcamError(first_problem(error)) from None
        except ValueError as error:
            raise WearcamError(str(error)) from None
        with saving:
            if wanted.revision != _revision(path):
                raise WearcamError("labels.csv was changed elsewhere; reload this page to see it")
            write_labels(path, checked)
            return {"revision": _revision(path)}

    @app.get("/guesses")
    def guesses() -> dict[str, Any]:
        return {
            "is_done": not guesser.is_alive(),
            "done_s": guesser.done_s,
            "guesses": list(guesser.guesses),
            "candidates_s": guesser.candidates_s,
        }

    @app.get("/picture/<view>")
    def picture(view: str) -> flask.Response:
        t_s = flask.request.args.get("t_s", math.nan, float)
        if view not in seekers or not 0 <= t_s <= take.duration_s + 1:
            flask.abort(404)
        try:
            with guesser.held():
                image = seekers[view].picture(t_s, _MIN_SIDE_PX)
        except OSError:  # a file that is cut short
            image = None
        if image is None:
            return flask.Response(status=204)
        image = stretched(image) if image.ndim == 2 else image
        return flask.Response(
            jpeg(editor.outlined(image, t_s) if editor and view == editor.slot else image), mimetype="image/jpeg"
        )

    return app
