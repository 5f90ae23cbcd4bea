"""Run a list of tasks and, after any cutoff, know the truth about each."""
