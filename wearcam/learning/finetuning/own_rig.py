"""`train --finetune`: trains the whole state net on the user's recordings."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from torch import nn

from wearcam.errors import WearcamError
from wearcam.learning.examples import Examples
from wearcam.learning.finetuning import export
from wearcam.learning.finetuning.nets import EMBEDDING_SIZE
from wearcam.learning.finetuning.objective import UNLABELLED, View, framed, train_state_net

_BATCH = 32
_PEAK_RATE = 8e-4


def finetune(
    base: Path, examples: Examples, rows: np.ndarray, steps: int, checkpoint: Path, out: Path
) -> tuple[int, int]:
    """Writes the state net into `out`. Returns how many gesture and object outputs it has."""
    net = export.load_state_net(base)
    counts = max(len(examples.gestures), 1), max(len(examples.objects), 1)
    net.gesture, net.object = (nn.Linear(EMBEDDING_SIZE, count) for count in counts)
    pools: dict[int, list[View]] = defaultdict(list)
    for row in np.flatnonzero(rows & (examples.active >= 0)):
        gesture, thing = (
            int(column[row]) if column[row] >= 0 else UNLABELLED for column in (examples.gesture, examples.object)
        )
        for stream, picture in examples.pictures[row].items():
            pools[int(examples.active[row])].append(View(picture, stream, int(examples.active[row]), gesture, thing))
    if len(pools) < 2:
        raise WearcamError(
            "too little is labelled to fine-tune; label both free and active time early in the recording"
        )

    def batch(rng: np.random.Generator) -> list[View]:
        chosen = [pools[index % 2][rng.integers(len(pools[index % 2]))] for index in range(_BATCH)]
        return [framed(rng, view, crop_margin=1, photos=[], any_rig=False) for view in chosen]

    export.export_state_net(train_state_net(net, batch, steps, checkpoint, _PEAK_RATE), out, batch)
    return counts
