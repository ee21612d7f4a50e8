"""How far a fit trusts the pairs that it was given: by the rows they reach, and by their signal."""

from copy import deepcopy
from dataclasses import replace

import numpy as np

from .._input import Rows
from .._linalg import are_unrelated
from .._utils import caught_warnings, warn
from ..exceptions import PairsWarning
from ._neighbors import NeighborPairs
from ._pairing import Pairing, Part
from ._sampling import PairSampler

#: Pairs that reach this share of the rows need no neighbours beside them.
FULL_REACH = 0.8
#: Pairs with less share are not tested. They do little harm, and may all lie in one cluster.
SLIGHT_SHARE = 0.1
#: From this many pairs of rows, a signal that the solver's test misses is too weak to be of use.
FEWEST_REFUSED_PAIRS = 200


class NoSignalError(ValueError):
    """The pairs join rows that are no more alike than random ones."""


def hedge(pairing: Pairing, rows: Rows, solver_refuses: bool) -> None:
    """Give neighbours a share of the pairs, which grows as the given ones say less of the rows.

    Many pairs that reach most rows get no neighbours, and are refused if they have no signal. That
    is left to a solver that `solver_refuses` them, whose test is stronger.
    """
    if not all(part.pairs._may_miss_rows for part in pairing.parts):
        return
    rng, is_paired = np.random.default_rng(0), np.zeros(len(rows), dtype=bool)
    with caught_warnings():  # The fit finds the same pairs again.
        sampler = PairSampler(pairing, rows.X, pairing.links(rows, rng))
    for _, links in sampler.found:
        is_loop = (links.members[:, 0] == links.members[:, -1]) & (links.size > 1)
        is_paired[links.members[~is_loop]] = True
    kept = float(np.average(is_paired, weights=rows.weights)) / FULL_REACH
    guess = Part(NeighborPairs(), deepcopy(pairing.parts[0].augmenter), 1 - kept)
    ends = np.unique(np.sort(sampler.choose(4096, rng)[0]), axis=0)
    is_alone = kept >= 1 and len(ends) >= FEWEST_REFUSED_PAIRS
    if kept > SLIGHT_SHARE and not (is_alone and solver_refuses) and are_unrelated(rows.X, ends):
        cause = "The pairs carry no signal: their rows are no more alike than random ones"
        remedy = (
            "Check that `groups`, `times` or `node_ids` line up with X, or pass blend=0 to fit "
            "these pairs alone."
        )
        if is_alone:
            raise NoSignalError(f"{cause}. {remedy}")
        warn(f"{cause}, so neighbours take their place. {remedy}", PairsWarning)
        pairing.parts = [replace(guess, share=1.0)]
    elif 0 < kept < 1:
        pairing.parts = [*(replace(p, share=p.share * kept) for p in pairing.parts), guess]
