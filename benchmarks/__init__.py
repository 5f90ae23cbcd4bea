"""Side-by-side timings. docs/performance.md has the method and the figures."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))  # for its throwaway servers
