"""A model that calls a bright picture active. Emulated, the real nets take over a second a tick, which would hide every deadline."""

import shutil
from pathlib import Path

import onnx
import onnx.parser

from wearcam.decoding.hand import Names
from wearcam.perception import model

_HEADER = '<ir_version: 9, opset_import: ["" : 17]>\n'
_STATE = """state (uint8[N,32,32,3] pictures, float[2,2,N] routing)
    => (float[2,1] features, float[2] active, float[2,1] gesture, float[2,1] object, float[N,2] sight, float[N,1] descriptor)
<float threshold = {150}, int64[1] one = {1}, float[2] signs = {1, -1}> {
    values = Cast<to = 1>(pictures)
    level = ReduceMean<axes = [1, 2, 3], keepdims = 0>(values)
    excess = Sub(level, threshold)
    routed = MatMul(routing, excess)
    active = ReduceSum<keepdims = 0>(routed, one)
    column = Unsqueeze(active, one)
    features = Sigmoid(column)
    gesture = Identity(features)
    object = Identity(features)
    descriptor = Unsqueeze(level, one)
    sight = Mul(descriptor, signs)
}"""
_SEGMENTATION = """segmentation (uint8[1,32,32,3] picture) => (float[1,4,2,2] logits) <int64[4] shape = {1, 4, 2, 2}> {
    logits = ConstantOfShape(shape)
}"""


def write_stand_in_model(folder: Path) -> None:
    folder.mkdir()
    for name, text in ((model.STATE_NET, _STATE), (model.SEGMENTATION_NET, _SEGMENTATION)):
        onnx.save(onnx.parser.parse_model(_HEADER + text), folder / name)
    shutil.copy(model.DEFAULT_MODEL / model.TEMPLATE, folder)
    changes = {
        "name": "stand-in",
        "view_size_px": 32,
        "sight": model.Sight(hand_logit=-1, sure_hand_logit=-1, mirrored_logit=1, min_sureness=0),
        "segmentation_size_px": (32, 32),
        "names": Names(("none",), ("none",), None),
        "change_detector": model.ChangeWeights(weights=[4], bias=-2),
    }
    model.write_manifest(folder, model.Model().manifest.model_copy(update=changes))
