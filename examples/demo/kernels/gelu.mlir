// GELU by its tanh approximation. tanh comes from each vendor's device library.
gpu.module @gelu {
  gpu.func @gelu(%x: memref<?xf32>, %out: memref<?xf32>) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %n = memref.dim %x, %c0 : memref<?xf32>
    %i = gpu.global_id x
    %inside = arith.cmpi ult, %i, %n : index
    scf.if %inside {
      %half = arith.constant 0.5 : f32
      %cubic = arith.constant 0.044715 : f32
      %root = arith.constant 0.7978846 : f32
      %v = memref.load %x[%i] : memref<?xf32>
      %square = arith.mulf %v, %v : f32
      %cube = arith.mulf %square, %v : f32
      %sum = math.fma %cubic, %cube, %v : f32
      %angle = arith.mulf %root, %sum : f32
      %tanh = math.tanh %angle : f32
      %scaled = arith.mulf %half, %v : f32
      %r = math.fma %scaled, %tanh, %scaled : f32
      memref.store %r, %out[%i] : memref<?xf32>
    }
    gpu.return
  }
}
