"""The rater-level loaders on generated files of the real format and size: speed, and planted effects."""

import tempfile
from pathlib import Path

import pandas as pd

import corrtom as ct
from validation import planted
from validation.common import machine, markdown, publish, seeded, timed, with_interval


def race(name, files, load):
    bare, frames = timed(lambda: [pd.read_csv(file) for file in files])
    ours, table = timed(load)
    return table, (name, f"{sum(map(len, frames)):,}", ours, bare, ours / bare)


def main():
    rng, data = seeded("loaders"), ct.datasets
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cifar, crema = planted.write_cifar10h(folder, rng), planted.write_crema_d(folder, rng)
        runs = [
            race(
                "CIFAR-10H",
                [cifar],
                lambda: data.load_cifar10h(folder, readers=True, min_attention=0.75),
            ),
            race(
                "CREMA-D", [crema], lambda: data.load_crema_d(folder, readers=True, max_seconds=10)
            ),
            race("GJP", planted.write_gjp(folder, rng), lambda: data.load_gjp(folder)),
        ]
    (images, clips, forecasts), rows = zip(*runs, strict=True)
    speed = pd.DataFrame(rows, columns=["file", "rows", "loader (s)", "read_csv (s)", "ratio"])
    joint = [ct.joint_failure(table, rng=rng) for table in (images, clips)]
    options = {"n_resamples": 500, "rng": rng}
    team = ct.group_test(forecasts, group="team", strata="year", **options)
    alone = forecasts.query("condition == 1")
    training = ct.group_test(alone, group="training", strata="year", **options)
    publish(
        "The rater-level loaders at full size",
        [
            "These files are generated, not the real ones. CIFAR-10H's has 514,200 answers and its "
            "attention checks.",
            markdown(speed, 2),
            machine("pyarrow"),
        ],
        {
            f"loading takes at most twice a bare read_csv ({speed.ratio.max():.1f})": speed.ratio.max()
            <= 2,
            **{
                f"{name}: the planted joint failure of {planted.JOINT:.4f} is found: {with_interval(x, 4)}": (
                    x.conf_low <= planted.JOINT <= x.conf_high
                )
                for name, x in zip(speed.file, joint, strict=False)
            },
            f"GJP: the planted team effect is found: {with_interval(team)}": team.p_value < 0.01,
            f"GJP: training, which shares nothing, shows nothing: {with_interval(training)}": training.p_value
            > 0.05,
        },
    )


if __name__ == "__main__":
    main()
