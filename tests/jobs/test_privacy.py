import os
import subprocess
import sys

from samples import good, save

# Python's audit hook sees every connection and name lookup that Python code makes. As `sitecustomize`,
# this is loaded by the worker processes too.
WATCH = """
import os, sys

def watch(event, arguments):
    loud = os.environ.get("ORT_DISABLE_TELEMETRY") != "1"
    unwanted = event == "import" and (arguments[0] == "torch" or (arguments[0] == "onnxruntime" and loud))
    if unwanted or event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print("caught", event, repr(arguments)[:200], file=sys.stderr, flush=True)
        os._exit(9)

sys.addaudithook(watch)
print("watching", file=sys.stderr)
"""
COMMANDS = """
from partsight.cli import app

for line in ("teach taught photos", "inspect taught photos --workers 2", "evaluate taught --report a.html"):
    assert not app(line.split(), standalone_mode=False)
"""


def test_with_the_weights_in_place_nothing_connects_and_telemetry_is_off(taught, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(WATCH)
    save(tmp_path / "photos" / "good" / "a.png", good(30))
    # Libraries go quiet by themselves under CI, which would hide what they do for a user.
    environment = {
        name: value for name, value in os.environ.items() if name != "CI" and "TELEMETRY" not in name
    } | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", COMMANDS],
        capture_output=True,
        text=True,
        env=environment,
        cwd=taught.path.parent,
    )
    assert done.returncode == 0 and "caught" not in done.stderr, done.stderr
    assert done.stderr.count("watching") >= 3 and "1 inspected: 1 pass" in done.stdout
