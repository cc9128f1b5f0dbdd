"""The paper's image and text studies come out as it says."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.neural_network import MLPClassifier

import xi_widgets as xw

FASHION_MNIST_DIRECTORY = Path("/usr/share/datasets/fashion-mnist")


def read_idx_bytes(name, header_size):
    """Return the payload of an IDX file of Debian's package dataset-fashion-mnist."""
    content = gzip.decompress((FASHION_MNIST_DIRECTORY / f"{name}-ubyte.gz").read_bytes())
    return np.frombuffer(content, np.uint8, offset=header_size)


def load_fashion_mnist(split):
    """Return 3,000 images, scaled to [0, 1], and labels of the split "train" or "t10k"."""
    images = read_idx_bytes(f"{split}-images-idx3", header_size=16).reshape(-1, 28, 28)
    rows = slice(3000) if split == "train" else slice(-3000, None)
    return images[rows] / np.float32(255), read_idx_bytes(f"{split}-labels-idx1", 8)[rows]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_fashion_maps_of_data_and_model_agree():
    (train, y_train), (test, y_test) = map(load_fashion_mnist, ("train", "t10k"))
    network = MLPClassifier([32], max_iter=10, random_state=0)
    network.fit(train.reshape(3000, -1), y_train)
    e = xw.explain(test, y_test, network)
    for output in ("proba", "label"):
        assert e.at(output=output).agreement()["spearman"] > 0.98


def test_tao_is_first_for_the_tao_te_ching(data_dir):
    passages = pd.read_csv(data_dir / "religious_texts.csv")
    counter = CountVectorizer(stop_words="english", token_pattern="[a-z]{2,}")
    counts, books = counter.fit_transform(passages["text"]), passages["book"]
    bayes = MultinomialNB().fit(counts[::2], books[::2])
    words = counter.get_feature_names_out()
    e = xw.explain(counts[1::2], books[1::2], bayes, feature_names=words, label="TaoTeChing")
    assert e.scores()[["data_excess", "model_excess"]].idxmax().tolist() == ["tao", "tao"]
