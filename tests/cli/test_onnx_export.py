"""From a spreadsheet, through `fit` and `export`, to onnxruntime."""

import io

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from spreadsheets import ANIMALS, animals

onnxruntime = pytest.importorskip("onnxruntime")


@pytest.mark.parametrize(
    "options",
    [
        "--target species --probability",
        "--target sex --model linear-svc",
        "--target mass",
        "--task one-class",
    ],
)
def test_onnxruntime_reproduces_predict(run, options):
    training, new = (
        frame.assign(seen=pd.Timestamp("2020-01-01") + pd.to_timedelta(frame.index**2 % 50, "D"))
        for frame in (ANIMALS, animals(seed=1))
    )
    new.loc[5, "island"], new.loc[6, "island"] = "Atlantis", "TÓRSHAVN"
    run(f"fit data {options} --no-score", data=training)
    _, notes = run("export data.wm --to onnx -o data.onnx")
    assert "Input 'island': string [rows], one of 3 categories" in notes
    extra = " --probabilities" * ("probability" in options)
    expected = pd.read_csv(io.StringIO(run(f"predict data.wm new{extra}", new=new)[0]))

    session, feed = onnxruntime.InferenceSession("data.onnx"), {}
    new["seen"] = (new["seen"] - pd.Timestamp("1970-01-01")).dt.days
    for port in session.get_inputs():
        column, is_text = new[port.name], port.type == "tensor(string)"
        feed[port.name] = column.fillna("").to_numpy(str) if is_text else column.to_numpy(float)
    prediction, *others = session.run(None, feed)
    if "mass" in options:
        assert_allclose(prediction, expected["prediction"], rtol=1e-9)
    else:
        assert prediction.tolist() == expected["prediction"].tolist()
    if extra:
        assert_allclose(others[1], expected.iloc[:, 1:], atol=1e-6)
