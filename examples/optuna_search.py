"""Searches for a learning rate with Optuna. A pruned trial saves its run, and stops."""

import optuna

from jaxmarl_port import MappoConfig, train


def objective(trial):
    def report(row):
        trial.report(row["eval_return"], row["update"])
        if trial.should_prune():
            raise optuna.TrialPruned

    lr = trial.suggest_float("lr", 1e-4, 1e-2, log=True)
    config = MappoConfig(env="matrix/climbing", steps=50_000, seeds=1, lr=lr)
    return train(config, quiet=True, on_row=report).summary["final"]["eval_return"][0]


search = optuna.create_study(direction="maximize", pruner=optuna.pruners.MedianPruner(2))
search.optimize(objective, n_trials=4)
print(search.best_params)
