"""One command's CPU time and peak memory.

A process inherits its parent's peak, so the command is started from a small one: this module's.
"""

import json
import resource
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener


def timed(*arguments: object) -> dict[str, float]:
    command = [sys.executable, "-I", __file__, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return json.loads(done.stdout)


if __name__ == "__main__":
    words = [sys.executable, "-m", "genpilot", *sys.argv[1:]]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        if sys.argv[1] == "review":  # Until its first page.
            build_opener(ProxyHandler({})).open(process.stdout.readline().strip()).read()
            process.terminate()
        process.stdout.read()
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1_024)
    seconds = used.ru_utime + used.ru_stime
    print(json.dumps({"cpu_seconds": round(seconds, 1), "peak_gb": round(peak / 1e9, 2)}))
    sys.exit(process.returncode)
