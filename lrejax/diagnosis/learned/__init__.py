"""Classifiers that learn fault classes from labelled runs."""

from lrejax.diagnosis.learned.classification import Classification, Trial
from lrejax.diagnosis.learned.classifier import Classifier
from lrejax.diagnosis.learned.settings import CLASSIFIERS
from lrejax.diagnosis.learned.stored import load_classifier
from lrejax.diagnosis.learned.training import train

__all__ = ["CLASSIFIERS", "Classification", "Classifier", "Trial", "load_classifier", "train"]
