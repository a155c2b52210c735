"""The first paper, Govender et al.: its six methods and its baseline."""

from collections.abc import Iterator

from nextview import Method, Plugin, hookimpl

_SIFT = "nextview_plugins.extractors.sift"
_PAPER = "nextview_plugins.papers.govender"
_TAU = 0.8
_MODELS = {
    "independent": "Visual words as independent draws",
    "binary": "The winner of the Hough vote",
    "occlusion": "Matched, hidden and background keypoints",
}


def _method(name: str, likelihood: str, algorithm: str, summary: str, **settings: bool) -> Method:
    return Method(
        f"{name}-{algorithm}",
        "whole-frame",
        likelihood,
        "uniqueness",
        "most-votes" if algorithm == "a" else None,
        max_error=round(1 - _TAU, 6),
        settings={"likelihood": {"algorithm": algorithm, **settings}},
        summary=f"{summary}, over {'objects' if algorithm == 'a' else 'objects and poses'} (Govender et al.).",
    )


@hookimpl
def nextview_plugins() -> Iterator[Plugin | Method]:
    shared, hough = f"{_PAPER}.settings:PaperSettings", f"{_PAPER}.matcher:Hough"
    yield Plugin("extractor", "sift", f"{_SIFT}:Sift", f"{_SIFT}:SiftSettings", "SIFT keypoints.")
    yield Plugin("matcher", "hough", hough, f"{hough}Settings", "Hough voting over pairs of close descriptors.")
    yield Plugin("planner", "uniqueness", f"{_PAPER}.uniqueness:Uniqueness", shared, "The view with rarest words.")
    yield Plugin("refiner", "most-votes", f"{_PAPER}.uniqueness:MostVotes", shared, "The yaw with most Hough votes.")
    for name, summary in _MODELS.items():
        factory = f"{_PAPER}.likelihoods:{name.title()}"
        yield Plugin("likelihood", name, factory, f"{factory}Settings", f"{summary}.", matcher="hough")
        yield from (_method(name, name, algorithm, summary) for algorithm in "ab")
    yield _method("filtered", "independent", "a", "Visual words that survive Hough voting", filtered=True)
