"""Starting ONNX Runtime."""

import onnxruntime


def open_session(serialized: bytes, threads: int = 1) -> onnxruntime.InferenceSession:
    """One thread by default: an input per core is faster than all cores on one input."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # Failures arrive as exceptions.
    return onnxruntime.InferenceSession(serialized, options, providers=["CPUExecutionProvider"])
