"""Names a held thing with one of the user's words, by SigLIP's likeness of pictures and texts."""

import hashlib
import io
import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import platformdirs

from wearcam.errors import WearcamError
from wearcam.files import write_whole
from wearcam.perception.heads import softmax
from wearcam.perception.runtime import Net

PICTURE_NET, TEXT_NET, TOKENIZER = FILES = "picture.onnx", "text.onnx", "tokenizer.json"
PICTURE_PX, TEXT_TOKENS = 224, 64
DEFAULT_MIN_CONFIDENCE = 0.75
_PHRASES = ("a hand holding a {}.", "a photo of a {}.", "a close-up photo of a {}.")
# Without these, a thing that is not on the list would take the nearest word that is.
_NO_WORD = ("an empty hand.", "a hand holding something.", "a blurry photo.")
_SHARPNESS = 117.0  # SigLIP's own


class Lexicon:
    """The nets load at first use, which is off the tick's path."""

    def __init__(self, folder: Path, words: Sequence[str], min_confidence: float) -> None:
        self._folder, self.words, self._min_confidence = folder, list(words), min_confidence
        if not all((folder / name).is_file() for name in FILES):
            raise WearcamError(
                f"names.words needs the naming model, and {folder} does not hold it; run wearcam download-names"
            )
        try:
            from tokenizers import Tokenizer
        except ImportError:
            raise WearcamError(
                "names.words needs the names extra; in wearcam's folder run pip install '.[names]'"
            ) from None
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        self._tokenizer.enable_truncation(TEXT_TOKENS)
        self._tokenizer.enable_padding(length=TEXT_TOKENS, pad_id=1)

    @cached_property
    def _meanings(self) -> np.ndarray:
        """A unit vector for each word, then for each way of being none. Kept on disk, as the text net is slow."""
        groups = [
            [phrase.format(word.replace("-", " ").replace("_", " ")) for phrase in _PHRASES] for word in self.words
        ]
        groups += [[text] for text in _NO_WORD]
        key = json.dumps([groups, (self._folder / TEXT_NET).stat().st_mtime_ns])
        path = platformdirs.user_cache_path("wearcam") / f"words-{hashlib.sha256(key.encode()).hexdigest()[:16]}.npy"
        if path.exists():
            return np.load(path)
        net = Net((self._folder / TEXT_NET).read_bytes(), "cpu")
        sums = np.array(
            [sum(net(np.array([self._tokenizer.encode(text).ids]))[0][0] for text in group) for group in groups]
        )
        np.save(stored := io.BytesIO(), meanings := sums / np.linalg.norm(sums, axis=1, keepdims=True))
        with suppress(WearcamError):
            write_whole(path, stored.getvalue())
        return meanings

    @cached_property
    def _picture_net(self) -> Net:
        return Net((self._folder / PICTURE_NET).read_bytes(), "cpu")

    def load(self) -> None:
        self.name([np.zeros((PICTURE_PX, PICTURE_PX, 3), np.uint8)])

    def likenesses(self, pictures_bgr: Sequence[np.ndarray]) -> np.ndarray:
        """The mean cosine of the pictures with each meaning."""
        meanings, size_px = self._meanings, (PICTURE_PX, PICTURE_PX)
        vectors = [
            self._picture_net(cv2.resize(each, size_px, interpolation=cv2.INTER_AREA)[None])[0][0]
            for each in pictures_bgr
        ]
        return meanings @ np.mean(vectors, axis=0)

    def name(self, pictures_bgr: Sequence[np.ndarray]) -> str | None:
        chances = softmax(_SHARPNESS * self.likenesses(pictures_bgr))[: len(self.words)]
        return self.words[chances.argmax()] if chances.max() >= self._min_confidence else None
