// Names that Python, an assembler or a device library would misread.
gpu.module @first {
  gpu.func @step(%out: memref<i32>) kernel {
    %v = arith.constant 1 : i32
    memref.store %v, %out[] : memref<i32>
    gpu.return
  }
  gpu.func @lambda(%grid: i32, %0: memref<i32>) kernel {
    memref.store %grid, %0[] : memref<i32>
    gpu.return
  }
  gpu.func @"it's \"é\"\\\0A"(%lambda: i32, %a.b: memref<i32>) kernel {
    memref.store %lambda, %a.b[] : memref<i32>
    gpu.return
  }
  gpu.func @keywords(%grid: i32, %lambda: i32, %0: i32, %grid_: i32, %a-b: memref<i32>) kernel {
    memref.store %grid_, %a-b[] : memref<i32>
    gpu.return
  }
  gpu.func @exp(%x: memref<f32>) kernel {
    %v = memref.load %x[] : memref<f32>
    %r = math.exp %v : f32
    memref.store %r, %x[] : memref<f32>
    gpu.return
  }
}
gpu.module @second {
  gpu.func @step(%out: memref<i32>) kernel {
    %v = arith.constant 2 : i32
    memref.store %v, %out[] : memref<i32>
    gpu.return
  }
}
