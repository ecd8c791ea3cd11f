// Softmax along the last axis, with a work-item for each row.
kernel void softmax(global const float *x, global float *y, ulong rows, ulong width) {
  const ulong row = get_global_id(0);
  if (row >= rows) {
    return;
  }
  x += row * width;
  y += row * width;
  float largest = x[0];
  for (ulong i = 1; i < width; i++) {
    largest = fmax(largest, x[i]);
  }
  float sum = 0;
  for (ulong i = 0; i < width; i++) {
    y[i] = exp(x[i] - largest);
    sum += y[i];
  }
  for (ulong i = 0; i < width; i++) {
    y[i] /= sum;
  }
}
