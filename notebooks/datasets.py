"""The data sets of these notebooks.

Each is read from the folder in XI_WIDGETS_DATA if that is set, and otherwise downloaded from a
pinned commit on GitHub.
"""

import gzip
import os
from pathlib import Path
from urllib.parse import quote
from urllib.request import urlopen

import numpy as np
import pandas as pd
lazy from sklearn.datasets import fetch_openml

_WINE = "zygmuntz/wine-quality/5896f43e4ef7f64ac83a8e85a93fcc03293c0347/winequality"
_SOURCES = {
    "winequality-red.csv": f"{_WINE}/winequality-red.csv",
    "winequality-white.csv": f"{_WINE}/winequality-white.csv",
    "religious_texts_source.txt": (
        "You-sha/Asian-Religions/000c2871e26f623ba55389074cc57a8a963bfd33/Complete_data .txt"
    ),
    "compas-scores-two-years.csv": (
        "propublica/compas-analysis/bafff5da3f2e45eca6c2d5055faad269defd135a/"
        "compas-scores-two-years.csv"
    ),
    "adult.data": "vrizawahyu22/adult-dataset/367160ebd675fd8a9053158db3c1dfdd09939913/adult.data",
    "bike_hour.csv": (
        "hcancelik/dlnd-first-neural-network/e4a46b648ae5425e4723a1a34f3af06987d36b48/"
        "Bike-Sharing-Dataset/hour.csv"
    ),
    "cern_dielectron.csv": (
        "juancedenopa/Electiva/922bad5dc2310f5364b4dd0dd441c7de9800867e/dielectron.csv"
    ),
}
_DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")

_COMPAS_COLUMNS = [
    "sex",
    "age",
    "age_cat",
    "race",
    "priors_count",
    "days_b_screening_arrest",
    "c_charge_degree",
    "is_recid",
    "decile_score",
    "score_text",
    "two_year_recid",
]
_PASSAGES = {
    "Buddhism": 46,
    "TaoTeChing": 81,
    "Upanishad": 162,
    "YogaSutra": 189,
    "Proverb": 31,
    "Ecclesiastes": 12,
    "Ecclesiasticus": 50,
    "Wisdom": 19,
}
_GARMENTS = np.array(
    [
        "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat",
        "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot",
    ]
)  # fmt: skip


def wine():
    """UCI Wine Quality, red and then white (Cortez, Cerdeira, Almeida, Matos, Reis 2009)."""
    parts = [pd.read_csv(_source(f"winequality-{c}.csv"), sep=";") for c in ("red", "white")]
    return pd.concat(parts, ignore_index=True)


def adult():
    """UCI Adult (Becker and Kohavi 1996). The target is `Salary`."""
    return pd.read_csv(_source("adult.data"), skipinitialspace=True)


def bike():
    """UCI Bike Sharing by hour (Fanaee-T and Gama 2013), in time order. The target is `cnt`."""
    return pd.read_csv(_source("bike_hour.csv"))


def compas():
    """The 6,172 defendants that ProPublica's analysis of COMPAS keeps (2016), without names."""
    people = pd.read_csv(_source("compas-scores-two-years.csv"))[_COMPAS_COLUMNS]
    return people[people["days_b_screening_arrest"].abs() <= 30].reset_index(drop=True)


def cern():
    """1,000 dielectron events from CMS open data (McCauley 2014). The target is `M`."""
    return pd.read_csv(_source("cern_dielectron.csv"))


def religious_texts():
    """590 passages, as `book` and `text` (Sah and Fokoué 2019, UCI)."""
    with urlopen(_source("religious_texts_source.txt")) as file:
        passages = [line.strip("§ ") for line in file.read().decode("cp1252").splitlines()[1::2]]
    books = np.repeat(list(_PASSAGES), list(_PASSAGES.values()))
    return pd.DataFrame({"book": books, "text": passages})


def fashion_mnist():
    """70,000 images of 28 × 28 bytes and their garments (Xiao, Rasul, Vollgraf 2017).

    The 60,000 training images come first. They are read from Debian's package
    dataset-fashion-mnist where it is installed, and otherwise fetched from OpenML.
    """
    if _DEBIAN_FASHION.is_dir():
        pixels, labels = _idx_bytes("images-idx3", header=16), _idx_bytes("labels-idx1", header=8)
    else:
        pixels, labels = fetch_openml("Fashion-MNIST", version=1, return_X_y=True, as_frame=False)
    return pixels.astype(np.uint8).reshape(-1, 28, 28), _GARMENTS[labels.astype(int)]


def _idx_bytes(kind, header):
    files = [_DEBIAN_FASHION / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k")]
    parts = [np.frombuffer(gzip.decompress(f.read_bytes()), np.uint8, offset=header) for f in files]
    return np.concatenate(parts)


def _source(name):
    folder = os.environ.get("XI_WIDGETS_DATA")
    if folder:
        return (Path(folder) / name).resolve().as_uri()
    return f"https://raw.githubusercontent.com/{quote(_SOURCES[name])}"
