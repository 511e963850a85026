gpu.module @trap {
  gpu.func @require_positive(%x: memref<?xi32>) kernel {
    %zero = arith.constant 0 : i32
    %t = gpu.thread_id x
    %v = memref.load %x[%t] : memref<?xi32>
    memref.store %zero, %x[%t] : memref<?xi32>
    gpu.printf "checking %d\n", %v : i32
    %positive = arith.cmpi sgt, %v, %zero : i32
    cf.assert %positive, "not positive"
    gpu.return
  }
}
