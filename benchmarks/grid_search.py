"""`python grid_search.py TABLE.csv`: scikit-learn's way to 100 MLP runs, over rates, seeds and splits."""

import sys
import warnings

import numpy as np
from sklearn.model_selection import GridSearchCV, StratifiedShuffleSplit
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale

RATES, SEEDS, SPLITS = [3e-4, 1e-3, 3e-3, 1e-2, 3e-2], 4, 5
BATCH, EPOCHS, TRAINING_SHARE = 8, 20, 0.65  # what losslab's defaults come to on 1,000 rows

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table = np.loadtxt(sys.argv[1], np.float32, delimiter=",", skiprows=1)
    network = MLPClassifier((256, 256), batch_size=BATCH, max_iter=EPOCHS, n_iter_no_change=EPOCHS)
    grid = {"learning_rate_init": RATES, "random_state": range(SEEDS)}
    splits = StratifiedShuffleSplit(SPLITS, train_size=TRAINING_SHARE, random_state=0)
    GridSearchCV(network, grid, cv=splits, n_jobs=-1, refit=False).fit(scale(table[:, :-1]), table[:, -1])
