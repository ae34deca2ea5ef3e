"""The programs in docs/serving.md run, and the service gives the model's answers."""

import io
import json
import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "serving.md"


def test_the_page_goes_from_a_pipeline_to_a_service(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "page"}
    for block in re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.S):
        exec(block, names)

    def ask(body):
        statuses = []
        request = {"wsgi.input": io.BytesIO(body.encode()), "CONTENT_LENGTH": str(len(body))}
        (answer,) = names["app"](request, lambda status, _: statuses.append(status))
        return statuses[0][:3], json.loads(answer)

    X = names["X"][:500]
    status, labels = ask(json.dumps(X.tolist()))
    assert status == "200" and (names["theirs"].predict(X) == labels).mean() > 0.98
    assert 5 * len(names["small"][-1].support_) < len(names["theirs"][-1].support_)
    for body in "[[1, 2]]", "[[1, 2, 3, null]]", "[1, 2, 3, 4]", '[["a", 2, 3, 4]]', "{}", "not JSON", "":
        status, message = ask(body)
        assert status == "400" and message, body
