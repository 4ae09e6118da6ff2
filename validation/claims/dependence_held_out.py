"""Worlds of the dependence subject that played no part in choosing its constants."""

from validation.claims._readers import Readers
from validation.claims.dependence import BLIND_SPOT, NAMED, excess_world, fit_world

CLAIMS = {}
WORLDS = [
    fit_world(
        "Rasch, 20 clusters of 15",
        "fit_rasch",
        Readers((6,), 300, intercept=-0.5, slope=1, cluster_size=15),
    ),
    fit_world(
        "2PL, 50 clusters of 8",
        "fit_2pl",
        Readers((4, 4), 400, intercept=(-0.5, -1.5), slope=(1, 2), cluster_size=8),
    ),
    excess_world(
        "the innocent, beside a blind spot in one of four models, 500 targets",
        Readers((3, 3, 3, 3), 500, (-0.5, -1, -1.5, -2), 1, own=(0, 0, 2.2, 0), kind="models"),
        guilty=[2],
        false=NAMED,
    ),
    excess_world(
        "no blind spot, but 6% of labels wrong and one model of four far ahead",
        Readers((3, 3, 3, 3), 500, (-4.5, -1.5, -1.5, -1), 1, wrong_labels=0.06, kind="models"),
        false=(BLIND_SPOT,),
    ),
]
