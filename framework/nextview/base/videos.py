"""Video files."""

from collections.abc import Callable, Generator
from pathlib import Path
from typing import TYPE_CHECKING

import attrs
import numpy as np

from nextview.base.arrays import Image
from nextview.base.errors import NextviewError

if TYPE_CHECKING:
    import av

SUFFIXES = (".mp4", ".m4v", ".mov", ".webm", ".mkv", ".avi", ".gif")
MAX_SECONDS = 300
MAX_FRAMES = 18_000  # that long at 60 a second
MAX_PIXELS = 8192 * 4320

# FFmpeg goes by a file's content, and would follow a playlist to other files.
_FORMATS = {"format_whitelist": "mov,matroska,avi,gif"}


def is_video(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.is_dir()


@attrs.frozen
class VideoFrame:
    time_s: float
    image: Callable[[int], Image]  # upright RGB of at most so many pixels; a frame that is not asked for costs less


def read_video(path: Path) -> Generator[VideoFrame]:
    """One frame at a time, in the order shown."""
    import av

    try:
        with path.open("rb") as file, av.open(file, "r", options=_FORMATS, metadata_errors="ignore") as container:
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or not stream.codec_context:
                raise NextviewError(f"{path} holds no video that can be read")
            if stream.width * stream.height > MAX_PIXELS:
                raise NextviewError(f"{path} is larger than the limit of 8K")
            stream.thread_type = "AUTO"
            step_s, stretch = 1 / float(stream.guessed_rate or 30), float(stream.sample_aspect_ratio or 1)
            scaler, start_s, time_s = av.video.reformatter.VideoReformatter(), None, -np.inf
            for count, frame in enumerate(container.decode(stream)):
                # An AVI's stamps may be missing, or in the order of decoding.
                stamp_s = count * step_s if frame.pts is None or container.format.name == "avi" else frame.time
                time_s = stamp_s if stamp_s > time_s else time_s + step_s
                start_s = time_s if start_s is None else start_s
                if count >= MAX_FRAMES or max(time_s - start_s, (container.duration or 0) / av.time_base) > MAX_SECONDS:
                    raise NextviewError(
                        f"{path} is longer than the limit of {MAX_SECONDS // 60} minutes or {MAX_FRAMES} frames; "
                        "trim it to a turn or two"
                    )
                yield VideoFrame(time_s - start_s, _Upright(frame, stretch, scaler))
            if start_s is None:
                raise NextviewError(f"{path} holds no video that can be read")
    except av.FFmpegError as error:
        raise NextviewError(f"{path} is not a video that can be read, or is cut short: {error.strerror}") from None
    except OSError as error:
        raise NextviewError(f"cannot read the video {path}: {error.strerror}") from None


@attrs.frozen
class _Upright:
    frame: "av.VideoFrame"
    stretch: float  # a pixel's width over its height
    scaler: "av.video.reformatter.VideoReformatter"

    def __call__(self, pixels: int) -> Image:
        size = np.array([self.frame.width * self.stretch, self.frame.height])
        width, height = np.maximum(np.round(size * min(1, np.sqrt(pixels / size.prod()))), 1).astype(int).tolist()
        image = self.scaler.reformat(self.frame, width, height, "rgb24", interpolation="AREA").to_ndarray()
        return np.ascontiguousarray(np.rot90(image, round(self.frame.rotation / 90)), np.uint8)
