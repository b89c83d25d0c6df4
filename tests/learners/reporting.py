"""The twin games with episodes of 4 steps, which report the time."""

import gymnasium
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
        return ReportingEngine(len(placement.games), self.mark)


class ReportingEngine(NeverEndsEarly, Engine):
    def step(self, games, action):
        report, time = super().step(games, action), self.time[games]
        last = {"last_time": np.where(time == 4, time, np.nan)} if (time == 4).any() else {}
        return report._replace(step_metrics={"time": time, **last})


class ReportsInGymnasium(gymnasium.Env):
    metadata = {"step_metric_names": ("time", "last_time")}  # noqa: RUF012
    observation_space, action_space = gymnasium.spaces.Discrete(5), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return 0, {}

    def step(self, action):
        self.time += 1
        info = {"time": self.time, "other": "text"} | ({"last_time": 4} if self.time == 4 else {})
        return self.time, 0.0, self.time == 4, False, info


gymnasium.register("Reports-v0", ReportsInGymnasium)
