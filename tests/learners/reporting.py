"""The twin games with episodes of 4 steps, which report the time."""

import numpy as np

from tests.learners.twins import Engine, OnDevice, OnHost


class NeverEndsEarly:
    def show(self, seed, time):
        return super().show(seed, time) | {"terminated": time > 4}


class SilentOnDevice(NeverEndsEarly, OnDevice):
    pass


class ReportsOnDevice(SilentOnDevice):
    def step_metrics(self, state):
        time = state[1]
        return {"time": time, "last_time": time * (time == 4) / (time == 4)}  # or else NaN


class ReportsOnHost(OnHost):
    step_metric_names = ("time", "last_time")

    def make_engine(self, placement):
        return ReportingEngine(len(placement.games))


class ReportingEngine(NeverEndsEarly, Engine):
    def step(self, games, action):
        report, time = super().step(games, action), self.time[games]
        last = {"last_time": np.where(time == 4, time, np.nan)} if (time == 4).any() else {}
        return report._replace(step_metrics={"time": time, **last})
