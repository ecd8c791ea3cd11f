// Keeps more values alive than any GPU has registers for, to show that a spill is noticed.
enum { VALUES = 96 };

kernel void spills(global float4 *data, int rounds) {
  float4 values[VALUES];
  data += get_global_id(0) * VALUES;
#pragma unroll
  for (int i = 0; i < VALUES; i++) {
    values[i] = data[i];
  }
  for (int round = 0; round < rounds; round++) {
#pragma unroll
    for (int i = 0; i < VALUES; i++) {
      values[i] = values[i] * values[(i + 7) % VALUES] + 1;
    }
  }
#pragma unroll
  for (int i = 0; i < VALUES; i++) {
    data[i] = values[i];
  }
}
