"""Times arena-rank on a CSV file. It pins its own NumPy, so this runs in an environment of its own."""

import json
import sys
import time

import numpy as np
import pandas as pd
from arena_rank.models.bradley_terry import BradleyTerry
from arena_rank.models.contextual_bradley_terry import ContextualBradleyTerry
from arena_rank.utils.data_utils import ContextualPairDataset, PairDataset
from timing import timed

frame = pd.read_csv(sys.argv[1])
features = list(frame.columns[3:])


def fit():
    if features:
        data = ContextualPairDataset.from_pandas(frame, features, reweighted=False, normalize_features=False)
        model = ContextualBradleyTerry(len(data.competitors), len(features), reg=0.0)
    else:
        data = PairDataset.from_pandas(frame)
        model = BradleyTerry(len(data.competitors))
    found = model.compute_ratings_and_cis(data)
    return dict(zip(found["competitors"], np.asarray(found["ratings"]).tolist(), strict=True))


start = time.perf_counter()
ratings = fit()
first = time.perf_counter() - start
print(json.dumps({"first call": first, "compiled": timed(fit)[0], "ratings": ratings}))
