"""Remake examples/hanabi.csv and its replays: `python datasets/make_hanabi.py`. See hanabi.md."""

from pathlib import Path

import corrtom as ct

FOLDER = Path(__file__).parent / "examples"


def main():
    game = ct.sims.Hanabi(lives=3, rounds=4)
    wrong = game.module(250).answers.ne(game.truth(250))
    wrong.astype(int).to_csv(FOLDER / "hanabi.csv")
    replays = ct.inject(game, episodes=250, rng=0).to_frame().astype({"score": int})
    packing = {"method": "gzip", "mtime": 0}
    replays.to_csv(FOLDER / "hanabi-replays.csv.gz", index=False, compression=packing)


if __name__ == "__main__":
    main()
