// The application's own context, queue, buffers, images and events.
#define CL_TARGET_OPENCL_VERSION 120
#include "opencl.h"

#include <CL/cl.h>

#define CL(call) cr_assert_eq(call, CL_SUCCESS)
#define NATIVE(name, object) (&(const tn_native){sizeof(tn_native), 0, name, object})
#define MEMORY(...) (&(const tn_memory){.size = sizeof(tn_memory), __VA_ARGS__})
#define BUFFER(object, count) MEMORY(.kind = TN_CL_BUFFER, .handle = (object), .bytes = (count))

static cl_device_id device;
static cl_context own;
static cl_command_queue queue;
static cl_mem objects[16];
static size_t object_count;

static void begin(void) {
  cl_platform_id platform = NULL;
  CL(clGetPlatformIDs(1, &platform, NULL));
  CL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
  own = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  queue = clCreateCommandQueue(own, device, 0, NULL);
  start_with(PLUGINS, NULL);
  assert_ok(tn_backend_set_native(runtime, "opencl", TN_CL_CONTEXT, own));
  use_opencl();
}

static void end(void) {
  stop();
  while (object_count != 0) {
    CL(clReleaseMemObject(objects[--object_count]));
  }
  CL(clReleaseCommandQueue(queue));
  CL(clReleaseContext(own));
}

TestSuite(interop, .init = begin, .fini = end);

static cl_mem new_buffer(cl_context owner, const void *values, size_t bytes) {
  return objects[object_count++] =
             clCreateBuffer(owner, CL_MEM_COPY_HOST_PTR, bytes, (void *)values, NULL);
}

static tn_status try_import(const tn_memory *memory, tn_dtype dtype, uint32_t rank,
                            const int64_t *shape, const tn_native *ready, tn_tensor **out_tensor) {
  const tn_import source = {.size = sizeof source,
                            .backend = "opencl",
                            .memory = memory,
                            .dtype = dtype,
                            .rank = rank,
                            .shape = shape,
                            .ready = ready};
  return tn_tensor_import(context, &source, out_tensor);
}

static tn_tensor *import(const tn_memory *memory, tn_dtype dtype, uint32_t rank,
                         const int64_t *shape) {
  tn_tensor *tensor = NULL;
  assert_ok(try_import(memory, dtype, rank, shape, NULL, &tensor));
  return tensor;
}

static void call_into(tn_tensor *result, const char *op, tn_tensor *a, tn_tensor *b) {
  assert_ok(tn_call_by_name(context, op, TENSORS(a, b), NO_ATTRS, &result, 1));
}

static void assert_nothing_crossed(void) {
  cr_assert(stats().uploaded_bytes == 0 && stats().downloaded_bytes == 0);
}

Test(interop, the_backend_uses_the_applications_context) {
  void *handle = NULL;
  assert_ok(tn_backend_get_native(runtime, "opencl", TN_CL_CONTEXT, &handle));
  cr_assert_eq(handle, own);
  assert_ok(tn_backend_get_native(runtime, "opencl", TN_CL_DEVICE, &handle));
  cr_assert_eq(handle, device);
}

Test(interop, pitched_tensors_in_a_buffer_need_no_events_on_the_applications_queue) {
  float values[] = {-1, 1, 2, -1, 3, 4, -1, -1, -1, -1, -1, -1};
  static const float wanted[] = {-1, 1, 2, -1, 3, 4, -1, 2, 4, -1, 6, 8};
  cl_mem buffer = new_buffer(own, values, sizeof values);
  tn_memory memory = {sizeof memory, 0, TN_CL_BUFFER, buffer, sizeof values, 4, .row_pitch = 12};
  assert_ok(tn_context_bind_stream(context, "opencl", NATIVE(TN_CL_COMMAND_QUEUE, queue)));
  tn_tensor *x = import(&memory, TN_FLOAT32, SHAPE(2, 2));
  memory.offset = 28;
  call_into(import(&memory, TN_FLOAT32, SHAPE(2, 2)), "Add", x, x);
  CL(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
  cr_assert_arr_eq(values, wanted, sizeof wanted);
  cr_assert_eq(stats().waits, 0);
  assert_nothing_crossed();
}

Test(interop, the_producers_event_is_honoured_without_a_wait_on_the_host) {
  static const float late[] = {1, 2};
  cl_mem buffer = new_buffer(own, VALUES(9, 9), sizeof late);
  cl_event gate = clCreateUserEvent(own, NULL);
  cl_event written = NULL;
  tn_tensor *x = NULL;
  CL(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof late, late, 1, &gate, &written));
  assert_ok(try_import(BUFFER(buffer, 8), TN_FLOAT32, SHAPE(2), NATIVE(TN_CL_EVENT, written), &x));
  tn_tensor *y = negated(x);
  CL(clSetUserEventStatus(gate, CL_COMPLETE));
  CL(clFlush(queue));
  assert_floats(y, -1, -2);
  CL(clReleaseEvent(gate));
  CL(clReleaseEvent(written));
}

Test(interop, an_exported_result_is_a_buffer_with_an_event) {
  float got[2] = {0};
  tn_export *loan = NULL;
  tn_tensor *y = negated(floats(SHAPE(2), VALUES(1, 2)));
  assert_ok(tn_tensor_export(context, y, "opencl", TN_ACCESS_READ, &loan));
  cr_assert_str_eq(loan->memory->kind, TN_CL_BUFFER);
  cr_assert_str_eq(loan->ready->kind, TN_CL_EVENT);
  cr_assert_eq(stats().waits, 0);
  cl_event ready = loan->ready->handle;
  CL(clEnqueueReadBuffer(queue, loan->memory->handle, CL_TRUE, loan->memory->offset, sizeof got,
                         got, 1, &ready, NULL));
  assert_ok(tn_export_release(loan, NULL));
  cr_assert(got[0] == -1 && got[1] == -2);
}

enum { WIDTH = 5, HEIGHT = 3, MOST_BYTES = WIDTH * HEIGHT * 16 };

static tn_memory new_image(const tn_format *format, const uint8_t *pixels) {
  static const cl_channel_type types[] = {[1] = CL_UNORM_INT8, CL_HALF_FLOAT, [4] = CL_FLOAT};
  const cl_image_format stored = {format->channels == 4 ? CL_RGBA : CL_R,
                                  types[TN_DTYPE_SIZE(format->dtype)]};
  const cl_image_desc size = {
      .image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = WIDTH, .image_height = HEIGHT};
  cl_mem image = clCreateImage(own, CL_MEM_COPY_HOST_PTR, &stored, &size, (void *)pixels, NULL);
  cr_assert_not_null(image, "the driver has no %s", format->format);
  objects[object_count++] = image;
  return *MEMORY(.kind = TN_CL_IMAGE, .handle = image, .format = format->format, .width = WIDTH,
                 .height = HEIGHT);
}

// Bytes below 64 make ordinary numbers of every type, and Max of two equal ones copies them.
static void copy_an_image(const tn_format *format) {
  uint8_t pixels[MOST_BYTES];
  uint8_t got[MOST_BYTES] = {0};
  for (size_t i = 0; i < MOST_BYTES; i++) {
    pixels[i] = (uint8_t)(8 + i % 53);
  }
  const tn_memory source = new_image(format, pixels);
  const tn_memory target = new_image(format, got);
  const int64_t shape[] = {HEIGHT, WIDTH, format->channels};
  tn_tensor *x = import(&source, format->dtype, 3, shape);
  call_into(import(&target, format->dtype, 3, shape), "Max", x, x);
  assert_ok(tn_context_wait(context));
  CL(clEnqueueReadImage(queue, target.handle, CL_TRUE, (size_t[]){0, 0, 0},
                        (size_t[]){WIDTH, HEIGHT, 1}, 0, 0, got, 0, NULL, NULL));
  cr_assert_arr_eq(got, pixels, tn_view_bytes(tn_tensor_describe(x)), "%s", format->format);
}

Test(interop, every_listed_image_format_is_read_and_written_on_the_device) {
  tn_list *formats = NULL;
  assert_ok(tn_list_formats(runtime, "opencl", &formats));
  for (size_t i = 0; i < tn_list_count(formats); i++) {
    const tn_format *format = tn_list_at(formats, i);
    if (format->format) {
      copy_an_image(format);
    }
  }
  tn_list_release(formats);
  cr_assert_eq(object_count, 12);
  assert_nothing_crossed();
}

static void assert_refused(const tn_memory *memory, const char *text) {
  tn_tensor *tensor = NULL;
  assert_fails(try_import(memory, TN_FLOAT32, SHAPE(2, 2), NULL, &tensor), TN_INVALID_ARGUMENT,
               text);
}

Test(interop, memory_that_is_not_what_it_claims_is_refused) {
  static const uint8_t zeros[MOST_BYTES];
  cl_context other = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  assert_refused(BUFFER(new_buffer(other, zeros, 16), 16), "another context");
  assert_refused(BUFFER(new_buffer(own, zeros, 12), 16), "has 12 bytes");
  assert_refused(BUFFER(NULL, 16), "no OpenCL buffer");
  tn_memory image =
      new_image(&(tn_format){.format = "r32f", .dtype = TN_FLOAT32, .channels = 1}, zeros);
  assert_refused(BUFFER(image.handle, 16), "no buffer");
  image.width = image.height = 2;
  assert_refused(&image, "is 5 by 3");
  CL(clReleaseContext(other));
}

Test(interop, a_queue_that_is_out_of_order_is_refused) {
  cl_command_queue loose =
      clCreateCommandQueue(own, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
  assert_fails(tn_context_bind_stream(context, "opencl", NATIVE(TN_CL_COMMAND_QUEUE, loose)),
               TN_INVALID_ARGUMENT, "in order");
  CL(clReleaseCommandQueue(loose));
}
