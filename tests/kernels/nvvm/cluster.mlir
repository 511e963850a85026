gpu.module @cluster {
  gpu.func @cluster_ranks(%out: memref<?xindex>) kernel {
    %block = gpu.block_id x
    %rank = gpu.cluster_block_id x
    memref.store %rank, %out[%block] : memref<?xindex>
    gpu.return
  }
}
