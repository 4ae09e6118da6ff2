"""Remake examples/digits.csv: `python datasets/make_digits.py`. See digits.md."""

from pathlib import Path

import pandas as pd
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

N_SEEDS = 4
FAMILIES = {
    "forest": lambda seed: RandomForestClassifier(30, random_state=seed),
    "linear": lambda seed: SGDClassifier(loss="log_loss", alpha=1e-3, random_state=seed),
    "neighbours": lambda seed: KNeighborsClassifier(10),
    "bayes": lambda seed: MultinomialNB(),
    "tree": lambda seed: DecisionTreeClassifier(random_state=seed),
}


def main():
    images, truth = load_digits(return_X_y=True)
    columns = {"target": range(len(truth)), "truth": truth}
    for index, (family, make) in enumerate(FAMILIES.items()):
        for sample in range(N_SEEDS):
            # Every reader has folds of its own, so that no two share a training set.
            seed = index * N_SEEDS + sample
            folds = StratifiedKFold(3, shuffle=True, random_state=seed)
            answers = cross_val_predict(make(seed), images / 16, truth, cv=folds)
            columns[f"{family}-{sample}"] = answers
    pd.DataFrame(columns).to_csv(Path(__file__).parent / "examples" / "digits.csv", index=False)


if __name__ == "__main__":
    main()
