"""The journal and the run loop: where the core meets stores, clocks and the kernel."""
