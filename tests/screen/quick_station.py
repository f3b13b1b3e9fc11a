"""The `partsight` command with the toy kind added, and with plain pixels as the default features.

The pages are the same whatever the features are, and the networks would take most of these tests' time.
"""

from toy_kind import ToyTask

from partsight.cli import main
from partsight.tasks.classify.settings import ClassifySettings
from partsight.tasks.defects.settings import DefectsSettings
from partsight.tasks.kinds import KINDS

if __name__ == "__main__":
    KINDS["glare"] = ToyTask
    for settings in (DefectsSettings, ClassifySettings):
        settings.feature_names = property(lambda task: task.features or "pixels")
    main()
