"""When the evidence is enough to call something the pad."""

from lobula_models.pad.fit import Evidence
from lobula_models.pad.model import PadModel


def possible(evidence: Evidence) -> bool:
    return evidence.exact >= 0.25


def clear(evidence: Evidence, model: PadModel) -> bool:
    """Nearly all of it is there, however small or blurred."""
    spokes = evidence.spokes if model.order else 1.0
    return evidence.edges >= 60 and evidence.exact >= 0.62 and spokes >= 0.8 and evidence.clutter <= 0.3


def enough_of_it(evidence: Evidence, model: PadModel) -> bool:
    """For a closer look at a doubtful pad: a part will do, if it holds too much sharp detail to be chance."""
    spokes = evidence.spokes if model.order else 1.0
    detail = evidence.exact * evidence.edges / evidence.softness
    return detail >= 75 and evidence.exact >= 0.4 and spokes >= (0.45 if model.coverable else 0.8)


def doubt(evidence: Evidence) -> float:
    return 1 - evidence.matched + evidence.clutter


def outdoes(best: Evidence, rival: Evidence) -> bool:
    return doubt(rival) > 1.3 * doubt(best) + 0.03
