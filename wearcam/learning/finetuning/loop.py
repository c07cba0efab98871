"""The optimisation loop that both nets share. It resumes from its checkpoint."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
Batch = dict[str, Tensor]
Draw = Callable[[np.random.Generator], dict[str, np.ndarray]]
PEAK_RATE = 2e-3
_TRUNK_RATE_SHARE = 0.35  # the pretrained trunk moves slowly, or it forgets what real pictures look like
_CHECKPOINT_STEPS = 100
# A CPU that lacks bfloat16 emulates it, several times slower than it does float32.
_HAS_BFLOAT16 = torch.cuda.is_bf16_supported() if DEVICE == "cuda" else torch.cpu.get_capabilities().get("avx512_bf16")


def mixed_precision() -> torch.autocast:
    return torch.autocast(DEVICE, torch.bfloat16, enabled=bool(_HAS_BFLOAT16))


def _keep_depthwise_in_float32(net: nn.Module) -> None:
    """bfloat16 halves the time of dense layers on a CPU, but makes depthwise gradients several times slower."""
    for layer in net.modules():
        if isinstance(layer, nn.Conv2d) and layer.groups > 1:

            def forward(values: Tensor, layer: nn.Conv2d = layer) -> Tensor:
                with torch.autocast("cpu", enabled=False):
                    return nn.Conv2d.forward(layer, values.float()).to(values.dtype)

            layer.forward = forward  # type: ignore[method-assign, assignment]


class _Batches(Dataset):
    """Each step has its own seed, so a resumed run sees the same batches."""

    def __init__(self, draw: Draw, steps: int) -> None:
        self._draw, self._steps = draw, steps

    def __getitem__(self, step: int) -> dict[str, np.ndarray]:
        return self._draw(np.random.default_rng([self._steps, step]))

    def from_step(self, first: int) -> Iterable[Batch]:
        """A GPU leaves the other cores free to draw ahead."""
        if DEVICE == "cpu":
            return DataLoader(self, None, sampler=range(first, self._steps))
        return DataLoader(
            self,
            None,
            sampler=range(first, self._steps),
            num_workers=max(1, len(os.sched_getaffinity(0)) - 1),
            pin_memory=True,
            multiprocessing_context="fork",
        )


def optimise(
    net: nn.Module,
    draw: Draw,
    batch_loss: Callable[[Batch], Tensor],
    steps: int,
    checkpoint: Path,
    peak_rate: float = PEAK_RATE,
    start: Path | None = None,
) -> None:
    """On a GPU if there is one; the net comes back on the CPU. `start` is the checkpoint of an earlier stage."""
    net.to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if start:
        net.load_state_dict(torch.load(start, "cpu", weights_only=True)["net"])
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
    if DEVICE == "cpu":
        _keep_depthwise_in_float32(net)
    # Edge filters need no tuning, and at full resolution their gradients are the dearest.
    next(layer for name, layer in net.named_modules() if name.endswith("trunk.stem")).eval().requires_grad_(False)
    mean_loss = 0.0
    progress = tqdm(_Batches(draw, steps).from_step(done), "training", steps, initial=done, mininterval=2)
    for step, batch in enumerate(progress, done):
        rate = peak_rate * min((step + 1) / min(150, steps / 10), 1, 1.6 * (1 - step / steps))
        optimiser.param_groups[0]["lr"], optimiser.param_groups[1]["lr"] = _TRUNK_RATE_SHARE * rate, rate
        loss = batch_loss({name: values.to(DEVICE, non_blocking=True) for name, values in batch.items()})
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
    for layer in net.cpu().eval().modules():
        vars(layer).pop("forward", None)
