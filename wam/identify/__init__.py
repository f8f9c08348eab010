"""Predictors of a system's outputs: the SRN, the swarms that train it, baselines, scores and model files."""

from wam.identify.evaluation import Evaluation, Score, evaluate
from wam.identify.predictor import Predictor
from wam.identify.settings import METHODS, Settings
from wam.identify.swarm_model import SwarmModel
from wam.identify.training import load_model, train

__all__ = [
    "METHODS",
    "Evaluation",
    "Predictor",
    "Score",
    "Settings",
    "SwarmModel",
    "evaluate",
    "load_model",
    "train",
]
