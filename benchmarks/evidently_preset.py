"""Print the seconds that evidently's drift preset takes on the two tables in a .npy file.

`drift.py` runs this in evidently's own environment, since evidently pins other versions.
"""

import sys

import numpy as np
import pandas as pd
from evidently import Report
from evidently.presets import DataDriftPreset
from timing import measure_min_seconds

if __name__ == "__main__":
    reference, current = (pd.DataFrame(each).add_prefix("x") for each in np.load(sys.argv[1]))
    print(measure_min_seconds(lambda: Report([DataDriftPreset()]).run(current, reference), 2))
