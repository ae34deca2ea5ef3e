"""Real jobs in other libraries, with and without the patch. `make patched` installs those, and names this file."""

import sys
from pathlib import Path

import pytest
from IPython.core.interactiveshell import InteractiveShell
from nilearn.decoding import Decoder, DecoderRegressor
from traitlets.config import Config

import fastsmo

sys.path.insert(0, str(Path(__file__).parents[2] / "benchmarks"))
import patched  # noqa: E402


@pytest.mark.parametrize("name", patched.JOBS)
def test_a_job_is_served_and_scores_as_before(name):
    run = patched.JOBS[name](0.25)
    score, served, fits = patched.under_patch(run)
    assert served == fits > 0
    assert score == pytest.approx(run(), abs=0.02)


@pytest.mark.parametrize(
    ("kind", "name", "parameters"), [(Decoder, "LinearSVC", {}), (DecoderRegressor, "SVR", {"kernel": "linear"})]
)
def test_nilearn_searches_its_grid_of_c_for_our_estimators(kind, name, parameters):
    images, mask, strengths = patched.scans(60, 8)
    decoder = kind(getattr(fastsmo, name)(**parameters), mask=mask, cv=3, screening_percentile=100)
    decoder.fit(images, strengths > 0 if kind is Decoder else strengths)
    for chosen in decoder.cv_params_.values():
        assert len(chosen["C"]) == 3 and set(chosen["C"]) <= {1, 10, 100}


def test_the_ipython_extension(caplog, tmp_path):
    caplog.set_level("INFO", "fastsmo")
    config = Config({"HistoryManager": {"enabled": False}})
    shell = InteractiveShell.instance(config=config, ipython_dir=str(tmp_path))
    fit = "SVC().fit([[0], [1]], [0, 1]);"
    for cell in ("from sklearn.svm import SVC", fit, "%load_ext fastsmo", fit, "%unload_ext fastsmo", fit):
        shell.run_cell(cell).raise_error()
    assert caplog.text.count("fastsmo ran the fit") == 1
