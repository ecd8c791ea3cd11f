// Reads and writes integers of a type that is known only as the kernel runs.

INLINE long load_integer(global const uchar *array, int index, uint type) {
  switch (type) {
  case LZ_BOOL:
    return array[index] != 0;
  case LZ_INT8:
    return ((global const char *)array)[index];
  case LZ_INT16:
    return ((global const short *)array)[index];
  case LZ_INT32:
    return ((global const int *)array)[index];
  case LZ_UINT8:
    return array[index];
  case LZ_UINT16:
    return ((global const ushort *)array)[index];
  case LZ_UINT32:
    return ((global const uint *)array)[index];
  default:
    return ((global const long *)array)[index];
  }
}

// A value that does not fit wraps around.
INLINE void store_integer(global uchar *array, uint index, uint type, long value) {
  switch (type) {
  case LZ_BOOL:
    array[index] = value != 0;
    break;
  case LZ_INT8:
  case LZ_UINT8:
    array[index] = (uchar)value;
    break;
  case LZ_INT16:
  case LZ_UINT16:
    ((global ushort *)array)[index] = (ushort)value;
    break;
  case LZ_INT32:
  case LZ_UINT32:
    ((global uint *)array)[index] = (uint)value;
    break;
  default:
    ((global long *)array)[index] = value;
  }
}
