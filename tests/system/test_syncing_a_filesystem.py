import errno
import os
import sys

import pytest

from fourstate.system.kernel import native


@pytest.mark.skipif(sys.platform != "linux", reason="it calls syncfs")
def test_the_call_reaches_the_kernel_and_its_error_comes_back(tmp_path):
    fd = os.open(tmp_path, os.O_RDONLY)
    native.sync_filesystem(fd)
    os.close(fd)
    with pytest.raises(OSError) as raised:
        native.sync_filesystem(-1)
    assert raised.value.errno == errno.EBADF
