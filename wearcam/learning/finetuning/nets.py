"""The PyTorch source of the nets. They take uint8 BGR pictures, channels last, as cameras give them."""

import itertools

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

TRUNK = "mobilenetv4_conv_small.e2400_r224_in1k"
VIEW_SIZE_PX = 128
SEGMENTER_SIZE_PX = (256, 160)
EMBEDDING_SIZE = 128


class Trunk(nn.Module):
    """Feature maps at strides 4, 8, 16 and 32, of a picture whose exposure is normalised first."""

    channels = (32, 64, 96, 128)

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        source = timm.create_model(TRUNK, pretrained=pretrained)
        self.stem = nn.Sequential(source.get_submodule("conv_stem"), source.get_submodule("bn1"))
        self.stages = nn.ModuleList(source.get_submodule("blocks").children())

    def forward(self, pictures_bgr: Tensor) -> list[Tensor]:
        values = pictures_bgr.float()
        values = values - values.mean((1, 2, 3), keepdim=True)
        values = values * (1 / (1.25 * values.abs().mean((1, 2, 3), keepdim=True) + 6))
        maps = [self.stem(values.permute(0, 3, 1, 2))]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[1:]

    @classmethod
    def for_bgr(cls, pretrained: bool) -> "Trunk":
        trunk = cls(pretrained)
        first = trunk.stem.get_parameter("0.weight")
        first.data = first.data.flip(1)
        return trunk


class StateNet(nn.Module):
    """HandCam's two streams. One encoder serves wrist views and head crops; each has its own projection.

    `routing` is (hands, 2, pictures): a 1 says that this picture is that hand's wrist (0) or head (1) view.
    A stream with no picture adds nothing, so absent cameras cost no time.
    """

    def __init__(self, gesture_count: int, object_count: int, pretrained: bool = False) -> None:
        super().__init__()
        self.trunk = Trunk.for_bgr(pretrained)
        self.dropout = nn.Dropout(0.2)
        self.streams = nn.Linear(960, 2 * EMBEDDING_SIZE)
        self.fuse = nn.Linear(2 * EMBEDDING_SIZE, EMBEDDING_SIZE)
        self.state = nn.Linear(EMBEDDING_SIZE, 1)
        self.gesture = nn.Linear(EMBEDDING_SIZE, gesture_count)
        self.object = nn.Linear(EMBEDDING_SIZE, object_count)
        self.sight = nn.Sequential(nn.Linear(960, 64), nn.ReLU(), nn.Linear(64, 2))

    def read_out(self, top_map: Tensor, routing: Tensor) -> tuple[Tensor, ...]:
        pooled = self.dropout(top_map.mean((2, 3)))
        wrist, head = functional.relu(self.streams(pooled)).chunk(2, dim=1)
        features = functional.relu(self.fuse(torch.cat([routing[:, 0] @ wrist, routing[:, 1] @ head], dim=1)))
        return (
            features,
            self.state(features)[:, 0],
            self.gesture(features),
            self.object(features),
            self.sight(pooled),
        )

    def forward(self, pictures_bgr: Tensor, routing: Tensor) -> tuple[Tensor, ...]:
        """Per hand: features, and logits for active, gestures and objects.

        Per picture: logits for showing a hand and for its being a left one, and the descriptor that taught heads read.
        """
        *_, grid, top = self.trunk(pictures_bgr)
        pooled = top.mean((2, 3))
        wrist, head = functional.relu(self.streams(pooled)).chunk(2, dim=1)
        alone = (torch.cat([wrist, 0 * head], dim=1), torch.cat([0 * wrist, head], dim=1))
        solo_logits = [self.state(functional.relu(self.fuse(streams))) for streams in alone]
        return *self.read_out(top, routing), torch.cat([pooled, grid.flatten(1), *solo_logits], dim=1)


def _convolution(inputs: int, outputs: int, kernel: int = 1, groups: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    )


def _doubled(feature_map: Tensor) -> Tensor:
    return functional.interpolate(feature_map, scale_factor=2, mode="bilinear")


class SegmentationNet(nn.Module):
    """Logits at half the input's size: background, left, right, and hand as against forearm."""

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        self.trunk = Trunk.for_bgr(pretrained)
        del self.trunk.stages[-1]
        fine, middle, coarse, top = Trunk.channels
        width, height = SEGMENTER_SIZE_PX
        # Which arm is which depends on where it enters the picture, and convolutions alone cannot see that.
        self.position = nn.Parameter(torch.zeros(1, top, height // 32, width // 32))
        self.context = nn.Conv2d(top, top, 1)
        self.top = nn.Sequential(_convolution(top, top, 5, top), _convolution(top, coarse))
        self.merges = nn.ModuleList(
            nn.Sequential(
                _convolution(2 * inputs, inputs), _convolution(inputs, inputs, 3, inputs), _convolution(inputs, outputs)
            )
            for inputs, outputs in ((coarse, middle), (middle, fine), (fine, 16))
        )
        self.classes = nn.Conv2d(16, 4, 1)

    def forward(self, pictures_bgr: Tensor) -> Tensor:
        return self.decode(self.trunk(pictures_bgr))

    def decode(self, maps: list[Tensor]) -> Tensor:
        *skips, top = maps
        merged = self.top(top + self.position + self.context(top.mean((2, 3), keepdim=True)))
        for merge, skip in zip(self.merges, reversed(skips), strict=True):
            merged = merge(torch.cat([_doubled(merged), skip], dim=1))
        return _doubled(self.classes(merged))


class _Encoder(nn.Module):
    """A small trunk for thermal or depth levels. Its last map is at the size of the logits."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        widths = (channels, 8, 16, 24, 32, 48)
        self.stages = nn.ModuleList(
            nn.Sequential(nn.Conv2d(inputs, outputs, 4, 2, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())
            for inputs, outputs in itertools.pairwise(widths)
        )
        self.adapters = nn.ModuleList(
            nn.Conv2d(*sizes, 1) for sizes in zip(widths[1:], (4, *Trunk.channels), strict=True)
        )
        for value in self.adapters.parameters():
            nn.init.zeros_(value)  # training begins from the colour net's own answer

    def forward(self, levels: Tensor) -> list[Tensor]:
        values, maps = levels.permute(0, 3, 1, 2).float() / 32, []
        for stage, adapter in zip(self.stages, self.adapters, strict=True):
            maps.append(adapter(values := stage(values)))
        return maps[1:] + maps[:1]


class MultimodalNet(nn.Module):
    """One encoder for each modality, summed at every scale into one decoder. A missing modality is all zero."""

    def __init__(self, colour: SegmentationNet) -> None:
        super().__init__()
        self.colour, self.thermal, self.depth = colour, _Encoder(1), _Encoder(2)

    def forward(self, pictures_bgr: Tensor, thermal: Tensor, depth: Tensor) -> Tensor:
        *measured, finest = (sum(maps) for maps in zip(self.thermal(thermal), self.depth(depth), strict=True))
        return (
            self.colour.decode(
                [own + other for own, other in zip(self.colour.trunk(pictures_bgr), measured, strict=True)]
            )
            + 4 * finest
        )
