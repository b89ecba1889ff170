"""Ground and short flights that the motion tests share."""

from functools import cache

import numpy as np

from lobula_models.frame import FrameMaker, size_of
from lobula_models.motion.flow import TwoFrameFlow
from lobula_models.motion.labels import UNKNOWN_CAMERA
from lobula_models.motion.settings import DEFAULTS
from lobula_models.motion.stage import MotionStage
from lobula_models.sim.manoeuvres import SIZE, Flight, Rates
from lobula_models.sim.world import Texture, procedural_ground

PERIOD_NS = 33_333_333


@cache
def ground(seed=1):
    return procedural_ground(seed)


@cache
def texture(seed=1):
    return Texture(ground(seed))


def flight(label, speed_px=4.0, seed=0, size=SIZE, **options):
    rng = np.random.default_rng(seed)
    return Flight(texture(), Rates.of(label, speed_px, size, rng), rng, **{"middle": 5, **options})


def fly(shots, settings=DEFAULTS, camera=UNKNOWN_CAMERA, mask=None):
    """The stage's result for each pair of a picture and its time."""
    shots = list(shots)
    size = size_of(shots[0][0])
    stage, maker = MotionStage(size, settings, camera, mask), FrameMaker(size)
    return [stage.step(maker.make(*shot)) for shot in shots]


def flow_between(before, after, lens=None, mask=None):
    flow, maker = TwoFrameFlow(size_of(before), lens, mask), FrameMaker(size_of(before))
    flow.step(maker.make(before, 0))
    return flow.step(maker.make(after, PERIOD_NS))
