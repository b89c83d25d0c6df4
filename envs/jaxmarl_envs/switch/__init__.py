"""The switch riddle and its exact scores."""

from jaxmarl_envs.switch.game import NONE, TELL, SwitchRiddle, SwitchState, usual_days

__all__ = ["NONE", "TELL", "SwitchRiddle", "SwitchState", "usual_days"]
