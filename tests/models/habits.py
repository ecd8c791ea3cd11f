"""What people bring along from ONNX Runtime: NumPy's archives, and a model's metadata."""

import os
import subprocess
import sys
import tempfile
import unittest
from dataclasses import asdict
from pathlib import Path

import numpy as np
import onnx
from compare import BUILD, open_peer

sys.path.insert(0, os.fspath(BUILD / "python"))
import tenon

TEXT = """<ir_version: 8, opset_import: ["": 17], producer_name: "ünï", model_version: 3,
doc_string: "two\nlines", metadata_props: ["labels": "cat,dog", "empty": ""]>
pair (float[2] a, float[2] "in/b") => (float[2] y, float[2] "out/z") { y = Sub(a, "in/b")
"out/z" = Neg(a) }"""
A, B = np.array([[5, 7], [1, 2]], np.float32)


class Habits(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.model = self.folder / "model.onnx"
        onnx.save(onnx.parser.parse_model(TEXT), self.model)

    def run_command(self):
        command = [BUILD / "bin/tenon", "run", self.model, "-i", "in.npz", "-o", "out.npz"]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)

    def test_archives_as_numpy_writes_and_reads_them(self):
        named = {"in/b": B, "a": A.astype(">f4")}
        for save, unnamed, arrays in (
            (np.savez, (), named),
            (np.savez_compressed, (), named),
            (np.savez, (A, B), {}),
        ):
            save(self.folder / "in.npz", *unnamed, **arrays)
            self.assertEqual(self.run_command().stderr, "")
            with np.load(self.folder / "out.npz") as results:
                found = {name: array.tolist() for name, array in results.items()}
            self.assertEqual(found, {"y": [4, 5], "out/z": [-5, -7]})
        self.assertEqual(sorted(os.listdir(self.folder)), ["in.npz", "model.onnx", "out.npz"])

    def test_a_damaged_archive_is_refused(self):
        path = self.folder / "in.npz"
        np.savez(path, A, B)
        whole = path.read_bytes()
        path.write_bytes(whole.replace(A.tobytes(), B.tobytes()))
        self.assertIn("arr_0.npy in in.npz: it is damaged", self.run_command().stderr)
        path.write_bytes(whole[:100])
        self.assertIn("cannot open in.npz", self.run_command().stderr)

    def test_metadata(self):
        ours = asdict(tenon.load_model(self.model).metadata)
        theirs = open_peer(self.model).get_modelmeta()
        self.assertEqual(ours.pop("custom"), theirs.custom_metadata_map)
        self.assertEqual(ours.pop("producer_version"), "")
        self.assertEqual(ours, {field: getattr(theirs, field) for field in ours})


if __name__ == "__main__":
    unittest.main()
