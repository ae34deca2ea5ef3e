"""load_predictor: what `save` wrote, ready to predict. Nothing that this imports may load more than NumPy."""

from typing import TYPE_CHECKING, Any

from fastsmo._checks.state import State, floats
from fastsmo._checks.threads import thread_count
from fastsmo._files.header import reading
from fastsmo._model import served
from fastsmo._model.scalers import Scaler, restore_scaler

if TYPE_CHECKING:
    from fastsmo._files.atomic import FilePath


def load_predictor(path: "FilePath", *, n_jobs: int | None = None) -> Any:
    """Read what `save` wrote as an object that only predicts, and that loads no library but NumPy.

    Its answers have the same bits as those of the estimator or pipeline on the CPU, except that older versions of
    scikit-learn's `StandardScaler` round float32 rows differently. Threads may share it.

    Parameters
    ----------
    path : str or path-like
        A file of any format version. Reading it runs no code from it.
    n_jobs : int or None, default=None
        The threads that one large call may use. None is every core. The saved model's own setting plays no part.

    Returns
    -------
    predictor
        It has `predict` and, where the model does, `decision_function`, `predict_proba`, `predict_log_proba` and
        `score_samples`. They take an array, a list of rows, a sparse matrix, a data frame, or a list of dicts from
        column name to value. It also has `n_features_in_`, `feature_names_in_` and, for a classifier, `classes_`.

    Raises
    ------
    ValueError
        If the file is damaged, holds nothing that predicts, or has a newer format version.

    Examples
    --------
    >>> import fastsmo
    >>> fastsmo.save(fastsmo.SVC().fit([[0, 0], [1, 1]], ["no", "yes"]), "model.npz")
    >>> fastsmo.load_predictor("model.npz").predict([[2, 2]]).tolist()
    ['yes']
    """
    thread_count(n_jobs)  # refuses a bad value now
    with reading(path, _build) as predictor:
        predictor.n_jobs = n_jobs
    return predictor


def _build(kind: str, content: Any) -> Any:
    if kind == "scaler":
        return restore_scaler(content)
    if kind == "pipeline":
        return _join([step for _, step in content["steps"] if step not in (None, "passthrough")])
    if kind == "model":
        return _serve(content["type"], content["parameters"], content["fitted"])
    return None  # splitters, seeds and tables of results play no part in a prediction


def _join(steps: list[Any]) -> served.Served:
    *scalers, predictor = steps
    if not (isinstance(predictor, served.Served) and all(isinstance(scaler, Scaler) for scaler in scalers)):
        raise ValueError("a pipeline must be scalers and then a model.")
    for scaler in reversed(scalers):
        predictor._put_first(scaler)
    return predictor


def _serve(name: str, parameters: dict[str, Any], state: State) -> served.Served:
    match name:
        case "SVC" | "NuSVC" if state["sigmoids"] is not None and parameters["probability"] not in (0, "deprecated"):
            return served.ProbabilisticClassifier(parameters, state)
        case "SVC" | "NuSVC":
            return served.Classifier(parameters, state)
        case "SVR" | "NuSVR":
            return served.Regressor(parameters, state)
        case "OneClassSVM":
            return served.OutlierDetector(parameters, state)
        case "LinearSVC":
            return served.LinearClassifier(parameters, state)
        case "LinearSVR":
            return served.LinearRegressor(parameters, state)
        case "Fit":
            shape = len(floats(state, "alpha", (None,))), state["model"]["n_features"]
            columns = {"n_features_in": shape[1], "feature_names_in": state.get("feature_names_in")}
            return served.Classifier(parameters, state | columns | {"shape_fit": shape})
        case "SVCCV" if isinstance(state["best_estimator"], served.Served):
            return state["best_estimator"]
        case "SVCCV":
            raise ValueError("it holds a search with no best model, which refit=False does not make. Use load.")
        case "QPResult":
            raise ValueError("it holds a result of solve_qp, which predicts nothing. Use load.")
    raise ValueError(f"fastsmo stores no class called {name!r}. A newer version may.")
