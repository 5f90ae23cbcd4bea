"""`native` is the module for this platform. Only system/ uses it."""

from __future__ import annotations

import sys

if sys.platform == "linux":
    from fourstate.system import linux as native
else:
    from fourstate.system import macos as native

__all__ = ["native"]
