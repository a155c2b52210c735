"""A file from RealSense's own recorder."""

import time
from pathlib import Path
from typing import Any

from nextview import Frame, NextviewError, Viewpoint
from nextview_drivers.replay.plain_depth import unposed

_SUFFIXES = ".bag", ".db3"
_MOST_FRAMES = 16  # are kept, evenly spread: neighbours at 30 a second show nothing new
_POLL_MS = 100
_STALLED_S = 20.0


def realsense_file(path: Path) -> Path | None:
    files = [each for each in (path, *path.glob("[!.]*")) if each.suffix.lower() in _SUFFIXES and each.is_file()]
    if len(files) > 1:
        raise NextviewError(f"{path} holds {len(files)} RealSense recordings; name one of them")
    return files[0] if files else None


class RealSenseRecording:
    """Its frames have no poses, so the first one's camera is the world."""

    def __init__(self, path: Path, settle_s: float) -> None:
        try:
            frames = _read(path)
        except RuntimeError as error:
            raise NextviewError(f"{path} is not a RealSense recording with depth that can be read: {error}") from None
        self._frames, self.setup = list(frames.values()), unposed(list(frames), settle_s)

    def frame(self, viewpoint: Viewpoint) -> Frame:
        return self._frames[viewpoint.index]


def _read(path: Path) -> dict[int, Frame]:
    """By their place in the file."""
    from nextview_drivers.cameras.realsense import frame_of, realsense_sdk

    rs = realsense_sdk()
    pipeline, config, align = rs.pipeline(), rs.config(), rs.align(rs.stream.color)
    config.enable_device_from_file(str(path), repeat_playback=False)
    profile = config.resolve(rs.pipeline_wrapper(pipeline))
    playback: Any = profile.get_device().as_playback()
    playback.set_real_time(False)
    coloured = any(stream.stream_type() == rs.stream.color for stream in profile.get_streams())
    metres = profile.get_device().first_depth_sensor().get_depth_scale()
    playback = pipeline.start(config).get_device().as_playback()
    kept, count, stride, heard_s = dict[int, Frame](), 0, 1, time.monotonic()
    try:
        while time.monotonic() < heard_s + _STALLED_S:
            ended = playback.current_status() == rs.playback_status.stopped
            got, frames = pipeline.try_wait_for_frames(_POLL_MS)
            if ended and not got:
                break
            if got and frames.get_depth_frame() and (frames.get_color_frame() or not coloured):
                if count % stride == 0:
                    kept[count] = frame_of(rs, align.process(frames) if coloured else frames, metres)
                if len(kept) > _MOST_FRAMES:
                    kept, stride = dict(list(kept.items())[::2]), 2 * stride
                count, heard_s = count + 1, time.monotonic()
    finally:
        pipeline.stop()
    if not kept:
        raise RuntimeError("it holds no frames")
    return kept
