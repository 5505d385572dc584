"""Writes the installed onnx package's node test cases, in the layout of Debian's libonnx-testdata.

Usage: write_node_cases.py FOLDER

With SHARDC_ONNX_NODE_CASES=FOLDER, the test OnnxNodeCases runs these in place of Debian's.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases


def main():
    warnings.simplefilter("ignore")
    for case in collect_testcases(None):
        folder = Path(sys.argv[1]) / case.name
        (folder / "test_data_set_0").mkdir(parents=True)
        (folder / "model.onnx").write_bytes(case.model.SerializeToString())
        for kind, values in zip(["input", "output"], case.data_sets[0], strict=True):
            for index, value in enumerate(values):
                # Cases with sequences and optional values are not run.
                path = folder / "test_data_set_0" / f"{kind}_{index}.pb"
                if isinstance(value, TensorProto | np.ndarray | np.generic):
                    is_proto = isinstance(value, TensorProto)
                    array = numpy_helper.to_array(value) if is_proto else np.asarray(value)
                    tensor = numpy_helper.from_array(array)
                    path.write_bytes(tensor.SerializeToString())


if __name__ == "__main__":
    main()
