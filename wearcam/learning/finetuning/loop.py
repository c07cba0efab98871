"""The optimisation loop that both nets share. It resumes from its checkpoint."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import trange

PEAK_RATE = 2e-3
_TRUNK_RATE_SHARE = 0.35  # the pretrained trunk moves slowly, or it forgets what real pictures look like
_CHECKPOINT_STEPS = 100


def _keep_depthwise_in_float32(net: nn.Module) -> None:
    """bfloat16 halves the time of dense layers on a CPU, but makes depthwise gradients several times slower."""
    for layer in net.modules():
        if isinstance(layer, nn.Conv2d) and layer.groups > 1:

            def forward(values: Tensor, layer: nn.Conv2d = layer) -> Tensor:
                with torch.autocast("cpu", enabled=False):
                    return nn.Conv2d.forward(layer, values.float()).to(values.dtype)

            layer.forward = forward  # type: ignore[method-assign, assignment]


def optimise(
    net: nn.Module,
    batch_loss: Callable[[np.random.Generator], Tensor],
    steps: int,
    checkpoint: Path,
    peak_rate: float = PEAK_RATE,
) -> None:
    trunk = [value for name, value in net.named_parameters() if "trunk" in name]
    rest = [value for name, value in net.named_parameters() if "trunk" not in name]
    optimiser = torch.optim.AdamW([{"params": trunk}, {"params": rest}], weight_decay=0.03, fused=True)
    done = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, "cpu", weights_only=True)
        net.load_state_dict(saved["net"])
        optimiser.load_state_dict(saved["optimiser"])
        done = saved["done"]
    net.train()
    _keep_depthwise_in_float32(net)
    # Edge filters need no tuning, and at full resolution their gradients are the dearest.
    next(layer for name, layer in net.named_modules() if name.endswith("trunk.stem")).eval().requires_grad_(False)
    mean_loss = 0.0
    progress = trange(done, steps, desc="training", mininterval=2)
    for step in progress:
        rate = peak_rate * min((step + 1) / min(150, steps / 10), 1, 1.6 * (1 - step / steps))
        optimiser.param_groups[0]["lr"], optimiser.param_groups[1]["lr"] = _TRUNK_RATE_SHARE * rate, rate
        loss = batch_loss(np.random.default_rng(step))
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(net.parameters(), 3)
        optimiser.step()
        mean_loss += (loss.item() - mean_loss) / min(step - done + 1, 100)
        progress.set_postfix(loss=mean_loss, refresh=False)
        if (step + 1) % _CHECKPOINT_STEPS == 0 or step + 1 == steps:
            partial = checkpoint.with_suffix(".partial")
            torch.save({"net": net.state_dict(), "optimiser": optimiser.state_dict(), "done": step + 1}, partial)
            partial.replace(checkpoint)
    for layer in net.eval().modules():
        vars(layer).pop("forward", None)
