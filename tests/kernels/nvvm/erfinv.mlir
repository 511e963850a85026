// A function of libdevice that no math operation reaches.
gpu.module @erfinv {
  func.func private @__nv_erfinvf(f32) -> f32
  gpu.func @erfinv(%x: memref<?xf32>) kernel {
    %t = gpu.thread_id x
    %v = memref.load %x[%t] : memref<?xf32>
    %r = func.call @__nv_erfinvf(%v) : (f32) -> f32
    memref.store %r, %x[%t] : memref<?xf32>
    gpu.return
  }
}
