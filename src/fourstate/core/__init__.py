"""Records, the fold over them, and the scheduler's decisions. No I/O and no clock."""
