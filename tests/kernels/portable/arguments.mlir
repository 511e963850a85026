// Every kind of argument, in an order that needs padding between the parameters.
!view = memref<?x?xi32, strided<[?, ?], offset: ?>>
!line = memref<?xi32, strided<[?], offset: ?>>
gpu.module @arguments {
  gpu.func @scalars(%flag: i1, %wide: i64, %byte: i8, %double: f64, %short: i16, %single: f32,
                    %half: f16, %count: index, %brain: bf16, %word: i32,
                    %ints: memref<6xi64>, %reals: memref<4xf64>, %last: i8) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %c4 = arith.constant 4 : index
    %c5 = arith.constant 5 : index
    %chosen = arith.select %flag, %byte, %last : i8
    %0 = arith.extui %flag : i1 to i64
    %2 = arith.extsi %chosen : i8 to i64
    %3 = arith.extsi %short : i16 to i64
    %4 = arith.index_cast %count : index to i64
    %5 = arith.extsi %word : i32 to i64
    memref.store %0, %ints[%c0] : memref<6xi64>
    memref.store %wide, %ints[%c1] : memref<6xi64>
    memref.store %2, %ints[%c2] : memref<6xi64>
    memref.store %3, %ints[%c3] : memref<6xi64>
    memref.store %4, %ints[%c4] : memref<6xi64>
    memref.store %5, %ints[%c5] : memref<6xi64>
    %s = arith.extf %single : f32 to f64
    %h = arith.extf %half : f16 to f64
    %b = arith.extf %brain : bf16 to f32
    %bb = arith.extf %b : f32 to f64
    memref.store %double, %reals[%c0] : memref<4xf64>
    memref.store %s, %reals[%c1] : memref<4xf64>
    memref.store %h, %reals[%c2] : memref<4xf64>
    memref.store %bb, %reals[%c3] : memref<4xf64>
    gpu.return
  }
  gpu.func @rotate(%byte: i8, %by: complex<f32>, %z: memref<?xcomplex<f32>>) kernel {
    %t = gpu.thread_id x
    %v = memref.load %z[%t] : memref<?xcomplex<f32>>
    %r = complex.mul %v, %by : complex<f32>
    memref.store %r, %z[%t] : memref<?xcomplex<f32>>
    gpu.return
  }
  gpu.func @negate(%flags: memref<?xi1>) kernel {
    %true = arith.constant true
    %t = gpu.thread_id x
    %v = memref.load %flags[%t] : memref<?xi1>
    %r = arith.xori %v, %true : i1
    memref.store %r, %flags[%t] : memref<?xi1>
    gpu.return
  }
  gpu.func @square_bf16(%x: memref<?xbf16>) kernel {
    %t = gpu.thread_id x
    %v = memref.load %x[%t] : memref<?xbf16>
    %r = arith.mulf %v, %v : bf16
    memref.store %r, %x[%t] : memref<?xbf16>
    gpu.return
  }
  gpu.func @tanh4(%x: memref<?xvector<4xf32>>) kernel {
    %t = gpu.thread_id x
    %v = memref.load %x[%t] : memref<?xvector<4xf32>>
    %r = math.tanh %v : vector<4xf32>
    memref.store %r, %x[%t] : memref<?xvector<4xf32>>
    gpu.return
  }
  gpu.func @put(%value: i32, %cell: memref<i32>) kernel {
    memref.store %value, %cell[] : memref<i32>
    gpu.return
  }
  gpu.func @nothing() kernel {
    gpu.return
  }
  gpu.func @copy_view(%src: !view, %dst: !view) kernel {
    %i = gpu.block_id x
    %j = gpu.thread_id x
    %v = memref.load %src[%i, %j] : !view
    memref.store %v, %dst[%i, %j] : !view
    gpu.return
  }
  // In one thread, so that overlapping arguments have one right answer.
  gpu.func @add_in_order(%src: !line, %dst: memref<?xi32>) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %n = memref.dim %dst, %c0 : memref<?xi32>
    scf.for %i = %c0 to %n step %c1 {
      %a = memref.load %src[%i] : !line
      %b = memref.load %dst[%i] : memref<?xi32>
      %sum = arith.addi %a, %b : i32
      memref.store %sum, %dst[%i] : memref<?xi32>
    }
    gpu.return
  }
  gpu.func @number_static(%x: memref<4xi32, strided<[2], offset: 3>>) kernel {
    %t = gpu.thread_id x
    %v = arith.index_cast %t : index to i32
    memref.store %v, %x[%t] : memref<4xi32, strided<[2], offset: 3>>
    gpu.return
  }
  gpu.func @sizes(%out: memref<6xindex, #gpu.address_space<global>>) kernel {
    %gx = gpu.grid_dim x
    %gy = gpu.grid_dim y
    %gz = gpu.grid_dim z
    %bx = gpu.block_dim x
    %by = gpu.block_dim y
    %bz = gpu.block_dim z
    affine.store %gx, %out[0] : memref<6xindex, #gpu.address_space<global>>
    affine.store %gy, %out[1] : memref<6xindex, #gpu.address_space<global>>
    affine.store %gz, %out[2] : memref<6xindex, #gpu.address_space<global>>
    affine.store %bx, %out[3] : memref<6xindex, #gpu.address_space<global>>
    affine.store %by, %out[4] : memref<6xindex, #gpu.address_space<global>>
    affine.store %bz, %out[5] : memref<6xindex, #gpu.address_space<global>>
    gpu.return
  }
}
