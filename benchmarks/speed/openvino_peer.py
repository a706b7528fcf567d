"""Encode each line of standard input, a JSON list of texts, with the int8 OpenVINO backend of sentence-transformers.

The first line calibrates a static quantization, with the settings of `export_static_quantized_openvino_model`. An
empty line on standard output answers each line. This script runs in another environment, without oodsim.
"""

import json
import sys
import tempfile
from contextlib import redirect_stdout
from typing import Any

sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # OpenVINO and NNCF then use a stub


def load_quantized_model(name: str, texts: list[str], directory: str) -> Any:
    import datasets
    from optimum.intel import OVConfig, OVQuantizationConfig, OVQuantizer
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(name, backend="openvino", model_kwargs={"export": True})
    model.save(directory)
    calibration = datasets.Dataset.from_dict(dict(model.tokenizer(texts, padding=True)))
    OVQuantizer.from_pretrained(model.transformers_model).quantize(
        calibration, save_directory=f"{directory}/int8", ov_config=OVConfig(quantization_config=OVQuantizationConfig())
    )
    options = {"file_name": "int8/openvino/openvino_model.xml", "export": False}
    return SentenceTransformer(directory, backend="openvino", model_kwargs=options)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        with redirect_stdout(sys.stderr):
            quantized = load_quantized_model(sys.argv[1], json.loads(input()), temporary_directory)
        print(flush=True)
        for line in sys.stdin:
            quantized.encode(json.loads(line))
            print(flush=True)
