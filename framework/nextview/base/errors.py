"""Errors whose message is one line that a user can act on."""


class NextviewError(Exception):
    """Bad input or a failed job. The command line prints the message, without a traceback."""


class PluginError(NextviewError):
    """A plugin failed to load, does not fit its neighbour, or broke its contract."""


class DeviceError(NextviewError):
    """A camera or positioner is absent, lost or misbehaving."""


class Alarm(DeviceError):
    """A controller that is connected but has lost its position. Only a user may unlock it."""


class Refused(NextviewError):
    """Raised by a positioner that cannot reach a viewpoint. The run goes on without it."""


class Unavailable(NextviewError):
    """A plugin cannot get what it needs on this machine, such as a download. Another may stand in for it."""


class SceneChanged(Exception):
    """Raised by a likelihood when a view shows another object than the track's earlier views. The run starts again."""


_NO_MEMORY = ("Insufficient memory", "bad_alloc", "Failed to allocate memory")  # from OpenCV, C++ and ONNX Runtime


def cause_of(error: BaseException, prefix: str = "") -> str:
    """In words, for an error that nothing foresaw."""
    if isinstance(error, MemoryError) or any(words in str(error) for words in _NO_MEMORY):
        return "this machine ran out of memory; close other programs, or use fewer --jobs, or smaller files"
    return prefix + repr(error)
