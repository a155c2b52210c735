"""How true the angles from simulated videos are, and how long teaching from one takes.

PYTHONPATH=tests python benchmarks/videos.py angles|speed|4k
"""

import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

import nextview
from nextview.base.videos import read_video
from nextview.vision.turning.angles import Unsure, turn_of_film
from nextview.vision.turning.footage import PIXELS, Footage
from support.videos import Stage, save, thing, uneven

ELEVATIONS_DEG = (0, 15, 25, 40, 60, 88, 10)
TOTALS_DEG = (420, -500, -390, 600, 450)


def angles(folder):
    """The constants were chosen on the objects before these."""
    errors, others = [], []
    for index in range(16, 46):
        total_deg = TOTALS_DEG[index % 5]
        truth = uneven(abs(total_deg) // 4, total_deg, 0.3, index)
        stage = Stage(thing(index), ELEVATIONS_DEG[index % 7], index % 3 == 0, index % 4 == 1, (320, 240))
        frames = [frame.image(PIXELS) for frame in read_video(save(folder / "spin.mp4", stage.film(truth)))]
        try:
            turn = turn_of_film(Footage.of(frames), np.arange(len(frames)) / 30)
        except Unsure as error:
            others.append("refused")
            print(index, error)
            continue
        if turn is None:
            others.append("round")
            continue
        errors.append(np.abs(turn.angles_deg - truth))
        print(index, f"median {np.median(errors[-1]):.1f}, worst {errors[-1].max():.1f}, doubt {turn.doubt_deg:.1f}")
    every = np.concatenate(errors)
    print(f"{len(errors)} followed, {others.count('round')} round, {others.count('refused')} refused")
    print(f"error: median {np.median(every):.1f}, 95% within {np.quantile(every, 0.95):.1f}, worst {every.max():.1f}")


def speed(folder, size=(1920, 1080), rate="16M"):
    """10 s at 30 frames a second, as a phone's H.264."""
    stage, grain = (
        Stage(thing(0), busy=True, size=(640, 360)),
        np.random.default_rng(0).integers(0, 8, (size[1] + 320, size[0], 3), np.uint8),
    )
    frames = (
        cv2.add(cv2.resize(stage.photo(angle), size), grain[index * 37 % 320 :][: size[1]])
        for index, angle in enumerate(uneven(300, 430))
    )
    video = save(folder / "carton.mp4", frames, b=rate, preset="ultrafast" if size[1] > 1080 else "veryfast")
    nextview.teach(folder / "warm", save(folder / "small.mp4", Stage(thing(3)).film(uneven(80, 400))))
    wall_s, cpu_s = time.perf_counter(), time.process_time()
    [entry] = nextview.teach(folder / "library", video).entries
    wall_s, cpu_s = time.perf_counter() - wall_s, time.process_time() - cpu_s
    print(f"{wall_s:.1f} s, and {cpu_s:.1f} s of CPU; {len(entry.photos)} photos")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"angles": angles, "speed": speed, "4k": lambda folder: speed(folder, (3840, 2160), "45M")}[sys.argv[1]](
            Path(scratch)
        )
