"""The three case studies of Abramovich, Weng and Dutta (2005), through ordinary jobs.

    python -m benchmarks.papers.case_studies [STUDY...] [--detector]

The studies on real images run if PARTSIGHT_DATA is set. The paper's own images are not public, so its
figures are on other data.
"""

import argparse
import os

from benchmarks.papers import case_identity, case_notch, case_surfaces

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    simulated = {
        "surfaces": lambda: case_surfaces.simulated(options.detector),
        "notch": case_notch.simulated,
        "identity": case_identity.simulated,
    }
    real = {"tiles": lambda: case_surfaces.real(options.detector), "coil": case_identity.real}
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=", ".join(simulated | real))
    parser.add_argument("--detector", action="store_true", help="also try a `defects` task on the surfaces")
    options = parser.parse_args()
    studies = simulated | real if options.studies or "PARTSIGHT_DATA" in os.environ else simulated
    if unknown := set(options.studies) - studies.keys():
        parser.error(f"there is no study {min(unknown)!r}")
    for name in options.studies or studies:
        studies[name]()
