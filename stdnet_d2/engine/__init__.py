"""Training: the trainer, its progress report, and the run behind `train_net.py`."""
