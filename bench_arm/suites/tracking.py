"""One target in each of five drone videos (UAVDT and UAV123; 11 to 45 px), from five starts up to 2 px apart
and never restarted. Precision is the share of frames whose centre is within 20 px of the label, whatever the
state, averaged over videos and starts. "Right when claimed" is that share among the frames called `tracking`,
or for which an OpenCV tracker reports success. Lobula runs as `--stages tracks`, with its own flow for
registration.

These videos were in view while the tracker's constants were chosen, so expect less on new footage;
`tracking-sim` uses scenes that, but for one, were not.
"""

from pathlib import Path

import numpy as np

from bench_arm.chases import METHODS, centres, follow, footage
from bench_arm.harness import Table
from bench_arm.peers import opencv_trackers

OFFSETS_PX = ((0, 0), (1, 1), (-1, 1), (2, -1), (-1, -2))
NEAR_PX = 20


def run(data: Path | None) -> list[Table]:
    opencv_trackers.require_contrib()
    clips, names = footage(data), [*METHODS, *opencv_trackers.NAMES]
    shares = []
    for clip in clips:
        x, y, w, h = clip.boxes[0].tolist()
        runs = [(name, (x + right, y + down, w, h)) for name in names for right, down in OFFSETS_PX]
        places, claims = follow(clip.frames(), runs)
        near = np.abs(places - centres(clip.boxes)) <= NEAR_PX
        shares.append(np.mean([near, claims, near & claims], axis=2).reshape(3, len(names), -1))
    # Each is indexed by tracker, start and video.
    precision, claimed, right = np.stack(shares, axis=-1)
    overall = [
        (name, near.mean(), near.mean(axis=1).min(), claims.mean(), hits.sum() / claims.sum())
        for name, near, claims, hits in zip(names, precision, claimed, right, strict=True)
    ]
    by_video = [(name, *near.mean(axis=0)) for name, near in zip(names, precision, strict=True)]
    return [
        Table("All videos", ["tracker", "precision", "worst start", "claimed", "right when claimed"], overall),
        Table("Precision by video", ["tracker", *(clip.name for clip in clips)], by_video),
    ]
