"""The switch riddle, its exact scores and its known protocols."""

from jaxmarl_envs.switch.game import NONE, TELL, SwitchRiddle, SwitchState, usual_days

__all__ = ["NONE", "TELL", "SwitchRiddle", "SwitchState", "usual_days"]
