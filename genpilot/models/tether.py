"""Run a command, and kill its whole process group once our standard input closes.

The system closes that pipe however the worker ends, `kill -9` included, so a server started
through this script is never left holding a GPU.
"""

import os
import signal
import subprocess
import sys
import threading


def main() -> None:
    def end_with_the_worker() -> None:
        sys.stdin.buffer.read()
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=end_with_the_worker, daemon=True).start()
    try:
        status = subprocess.call(sys.argv[1:], stdin=subprocess.DEVNULL)
        print(f"The server ended with status {status}.", flush=True)
    except OSError as error:
        print(error, flush=True)
    os.killpg(0, signal.SIGKILL)  # Its children may have outlived it.


if __name__ == "__main__":
    main()
