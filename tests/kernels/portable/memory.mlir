// Stack memory, subviews, calls and branches.
!private = memref<4xi32, #gpu.address_space<private>>
!row = memref<4xi32, strided<[1], offset: ?>>
gpu.module @memory {
  func.func private @fill(%row: !row, %value: i32) {
    linalg.fill ins(%value : i32) outs(%row : !row)
    return
  }
  // Writes its argument only through a subview, in another function.
  gpu.func @fill_rows(%x: memref<?x4xi32>) kernel {
    %t = gpu.thread_id x
    %value = arith.index_cast %t : index to i32
    %row = memref.subview %x[%t, 0] [1, 4] [1, 1] : memref<?x4xi32> to !row
    func.call @fill(%row, %value) : (!row, i32) -> ()
    gpu.return
  }
  gpu.func @reverse_rows(%x: memref<?x4xi32>) private(%first: !private) kernel {
    %t = gpu.thread_id x
    %second = memref.alloca() : memref<2x2xi32>
    %flat = memref.collapse_shape %second [[0, 1]] : memref<2x2xi32> into memref<4xi32>
    affine.for %i = 0 to 4 {
      %v = memref.load %x[%t, %i] : memref<?x4xi32>
      affine.store %v, %first[3 - %i] : !private
    }
    affine.for %i = 0 to 4 {
      %v = affine.load %first[%i] : !private
      memref.store %v, %flat[%i] : memref<4xi32>
    }
    affine.for %i = 0 to 4 {
      %v = affine.load %second[%i floordiv 2, %i mod 2] : memref<2x2xi32>
      memref.store %v, %x[%t, %i] : memref<?x4xi32>
    }
    gpu.return
  }
  gpu.func @collatz(%steps: memref<?xindex>) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %t = gpu.global_id x
    %start = arith.addi %t, %c1 : index
    cf.br ^test(%start, %c0 : index, index)
  ^test(%n: index, %count: index):
    %done = arith.cmpi eq, %n, %c1 : index
    cf.cond_br %done, ^end, ^step
  ^step:
    %odd = arith.remui %n, %c2 : index
    %is_odd = arith.cmpi eq, %odd, %c1 : index
    %half = arith.divui %n, %c2 : index
    %triple = arith.muli %n, %c3 : index
    %up = arith.addi %triple, %c1 : index
    %next = arith.select %is_odd, %up, %half : index
    %more = arith.addi %count, %c1 : index
    cf.br ^test(%next, %more : index, index)
  ^end:
    memref.store %count, %steps[%t] : memref<?xindex>
    gpu.return
  }
}
