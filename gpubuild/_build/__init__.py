"""From settings to the files of a compiled module. MLIR and LLVM run only in worker processes."""
