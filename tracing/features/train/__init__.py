"""Training or fine-tuning a drafter on prompt files and logs.

`train` prepares the data for `dflash2.training`, and says what the drafter gained.
"""

from tracing.features.train.train_job import MEASURED_ON, TrainingPlan, train

__all__ = ["MEASURED_ON", "TrainingPlan", "train"]
