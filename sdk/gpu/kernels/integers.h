// Reads and writes integers of a type that is known only as the kernel runs.

INLINE long load_integer(global const uchar *array, int index, uint type) {
  switch (type) {
  case GPU_BOOL:
    return array[index] != 0;
  case GPU_INT8:
    return ((global const char *)array)[index];
  case GPU_INT16:
    return ((global const short *)array)[index];
  case GPU_INT32:
    return ((global const int *)array)[index];
  case GPU_UINT8:
    return array[index];
  case GPU_UINT16:
    return ((global const ushort *)array)[index];
  case GPU_UINT32:
    return ((global const uint *)array)[index];
  default:
    return ((global const long *)array)[index];
  }
}

// A value that does not fit wraps around.
INLINE void store_integer(global uchar *array, uint index, uint type, long value) {
  switch (type) {
  case GPU_BOOL:
    array[index] = value != 0;
    break;
  case GPU_INT8:
  case GPU_UINT8:
    array[index] = (uchar)value;
    break;
  case GPU_INT16:
  case GPU_UINT16:
    ((global ushort *)array)[index] = (ushort)value;
    break;
  case GPU_INT32:
  case GPU_UINT32:
    ((global uint *)array)[index] = (uint)value;
    break;
  default:
    ((global long *)array)[index] = value;
  }
}
