// A tile of a matrix in local memory: GPU_TILE_DEPTH lines, each as long as a side of the result.

// The padding spreads a column of a tile over the banks of local memory.
enum { PITCH = GPU_TILE_SIDE + 4, TILE = GPU_TILE_DEPTH * PITCH / GPU_BLOCK };

// Which (side, depth) of a tile an index names. The axis that is dense in memory varies fastest.
INLINE uint2 tile_position(uint index, uint side_bits, bool depth_is_dense) {
  return depth_is_dense ? (uint2)(index / GPU_TILE_DEPTH, index % GPU_TILE_DEPTH)
                        : (uint2)(index & ((1U << side_bits) - 1), index >> side_bits);
}

// Where a column goes in a line, so that the four which one work-item owns are side by side.
INLINE uint by_owner(uint column, uint column_bits) {
  return (column & ((1U << column_bits) - 1)) * GPU_BLOCK + (column >> column_bits);
}
