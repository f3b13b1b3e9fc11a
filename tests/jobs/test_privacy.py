import os
import subprocess
import sys

from samples import good, save

# Python's audit hook sees every connection and name lookup that Python code makes.
WATCHED = """
import os, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        os._exit(9)
    if event == "import" and arguments[0] == "onnxruntime" and os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
        os._exit(8)

sys.addaudithook(watch)
from partsight import Job

with Job.open(sys.argv[1]) as job:
    job.teach(sys.argv[2], "good")
    print(job.inspect(sys.argv[2]).verdict, "torch" in sys.modules)
"""


def test_with_the_weights_in_place_nothing_connects_and_telemetry_is_off(taught, tmp_path):
    # Libraries go quiet by themselves under CI, which would hide what they do for a user.
    environment = {
        name: value for name, value in os.environ.items() if name != "CI" and "TELEMETRY" not in name
    }
    command = [sys.executable, "-c", WATCHED, taught.path, save(tmp_path / "a.png", good(30))]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert (done.returncode, done.stdout) == (0, "pass False\n"), done.stderr
