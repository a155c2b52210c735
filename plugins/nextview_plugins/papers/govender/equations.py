"""The paper's three likelihoods, as pure functions that return logarithms."""

import numpy as np

from nextview import Floats, Ints


def independent(hits: Floats, seen: int, known: Floats, words: int, p_a: float, p_b: float) -> Floats:
    """Eqs. 4 and 5, for models that each know `known` of the N `words`, and `hits` of the M `seen`.

    P(n | o) = (p_b if o was taught with word n, else p_a) / Z_o,    Z_o = p_b known + p_a (N - known)
    P(f | o) = product over m of P(f(m) | o)
    """
    total = p_b * known + p_a * (words - known)
    return np.asarray(hits * np.log(p_b) + (seen - hits) * np.log(p_a) - seen * np.log(total))


def binary(votes: Ints, p_c: float) -> Floats:
    """Eqs. 6 to 9, over K models: the O objects for algorithm A, or the O P views for algorithm B.

    P(f | k) = p_c if k has the most votes, else (1 - p_c) / (K - 1).

    With no votes there is no winner, and the frame is no evidence.
    """
    scores = np.zeros(len(votes))
    if votes.any():
        scores[:] = np.log((1 - p_c) / max(len(votes) - 1, 1))
        scores[votes.argmax()] = np.log(p_c)
    return scores


def occlusion(matched: Ints, taught: Ints, seen: int, p_d: float, p_e: float) -> Floats:
    """Eq. 14, with H `matched` one to one, M_o `taught` and M `seen`. With no match the frame is no evidence.

    P(f | o, theta) = (p_d + (1 - p_d) p_e)^H  (1 - p_d)^(M_o - H)  p_e^(M - H)
    """
    if not matched.any():
        return np.zeros(len(matched))
    return np.asarray(
        matched * np.log(p_d + (1 - p_d) * p_e) + (taught - matched) * np.log(1 - p_d) + (seen - matched) * np.log(p_e)
    )
