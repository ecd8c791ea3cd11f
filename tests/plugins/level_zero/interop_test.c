// The application's own context, queues, memory, images and events.
#include "gpu.h"

#include <sys/mman.h>
#include <unistd.h>

static application app;
static void *owned[4];
static ze_image_handle_t images[16];
static size_t owned_count, image_count;
static int releases;

static void begin_on(uint32_t device, const char *const *settings) {
  app = app_open(device);
  start_with(PLUGINS, settings);
  assert_ok(tn_backend_set_native(runtime, "level_zero", TN_ZE_CONTEXT, app.context));
  assert_ok(tn_backend_set_native(runtime, "level_zero", TN_ZE_DEVICE, app.device));
  use_gpu("level_zero");
}

static void begin(void) {
  begin_on(0, NULL);
}

// The driver objects if Tenon has destroyed anything of the application's, or left anything behind.
static void end(void) {
  stop();
  while (owned_count != 0) {
    ZE(zeMemFree(app.context, owned[--owned_count]));
  }
  while (image_count != 0) {
    ZE(zeImageDestroy(images[--image_count]));
  }
  app_close(&app);
}

TestSuite(interop, .init = begin, .fini = end);
TestSuite(limited, .fini = end);

static void *allocate(ze_memory_type_t type, size_t bytes) {
  return owned[owned_count++] = app_allocate(&app, type, bytes);
}

static void count_release(void *data) {
  ++*(int *)data;
}

#define MEMORY(...) (&(const tn_memory){.size = sizeof(tn_memory), __VA_ARGS__})
#define NATIVE(name, object) (&(const tn_native){sizeof(tn_native), 0, name, object})
#define AS(type, ...)                                                                              \
  .dtype = (type), .rank = TN_COUNT(((int64_t[]){__VA_ARGS__})), .shape = (int64_t[]) {            \
    __VA_ARGS__                                                                                    \
  }

static tn_status try_import(tn_import source, tn_tensor **out_tensor) {
  source.size = sizeof source;
  source.backend = "level_zero";
  return tn_tensor_import(context, &source, out_tensor);
}

static tn_tensor *import_from(tn_import source) {
  tn_tensor *tensor = NULL;
  assert_ok(try_import(source, &tensor));
  return tensor;
}

#define import(...) import_from((tn_import){.memory = __VA_ARGS__})
#define assert_refused(status, text, ...)                                                          \
  assert_fails(try_import((tn_import){.memory = __VA_ARGS__}, &(tn_tensor *){NULL}), status, text)

static void add_into(tn_tensor *sum, tn_tensor *a, tn_tensor *b) {
  assert_ok(tn_call_by_name(context, "Add", TENSORS(a, b), NO_ATTRS, &sum, 1));
}

static uint64_t transfers(void) {
  return COUNTED.uploads + COUNTED.downloads;
}

// Two tensors of 2 by 2 in rows of 3, one after the other: the second becomes twice the first.
static const float plain_before[] = {-1, 1, 2, -1, 3, 4, -1, -1, -1, -1, -1, -1};
static const float plain_after[] = {-1, 1, 2, -1, 3, 4, -1, 2, 4, -1, 6, 8};

static void double_in_place(const char *kind, void *handle) {
  tn_memory memory = {sizeof memory, 0, kind, handle, sizeof plain_before, 4, .row_pitch = 12};
  const uint64_t before = transfers();
  tn_tensor *x = import(&memory, AS(TN_FLOAT32, 2, 2));
  memory.offset = 28;
  add_into(import(&memory, AS(TN_FLOAT32, 2, 2)), x, x);
  assert_ok(tn_context_wait(context));
  cr_assert_eq(transfers(), before, "%s went through the host", kind);
}

static void check_pointer(const char *kind, ze_memory_type_t type) {
  float got[TN_COUNT(plain_after)];
  void *memory = allocate(type, sizeof got);
  app_copy(&app, memory, plain_before, sizeof got);
  double_in_place(kind, memory);
  app_copy(&app, got, memory, sizeof got);
  cr_assert_arr_eq(got, plain_after, sizeof got, "%s", kind);
}

static void check_dma_buf(void) {
  float got[TN_COUNT(plain_after)];
  const int descriptor = memfd_create("frame", 0);
  cr_assert_eq(write(descriptor, plain_before, sizeof got), sizeof got);
  double_in_place(TN_ZE_DMA_BUF, (void *)(intptr_t)descriptor);
  cr_assert_eq(pread(descriptor, got, sizeof got, 0), sizeof got);
  cr_assert_arr_eq(got, plain_after, sizeof got);
  cr_assert_eq(close(descriptor), 0);
}

enum { WIDTH = 5, HEIGHT = 3 };

static tn_memory new_image(const char *format, tn_dtype dtype, uint32_t channels) {
  static const ze_image_format_layout_t layouts[2][5] = {
      {[1] = ZE_IMAGE_FORMAT_LAYOUT_8, ZE_IMAGE_FORMAT_LAYOUT_16, [4] = ZE_IMAGE_FORMAT_LAYOUT_32},
      {[1] = ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8,
       ZE_IMAGE_FORMAT_LAYOUT_16_16_16_16,
       [4] = ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32}};
  ze_image_handle_t image = images[image_count++] = app_image(
      &app, layouts[channels == 4][TN_DTYPE_SIZE(dtype)],
      dtype == TN_UINT8 ? ZE_IMAGE_FORMAT_TYPE_UNORM : ZE_IMAGE_FORMAT_TYPE_FLOAT, WIDTH, HEIGHT);
  return *MEMORY(.kind = TN_ZE_IMAGE, .handle = image, .format = format, .width = WIDTH,
                 .height = HEIGHT);
}

static void *values_of(tn_tensor *tensor) {
  void *values = NULL;
  assert_ok(tn_tensor_map(tensor, TN_ACCESS_READ | TN_ACCESS_WRITE, &values));
  return values;
}

static void fill_image(const tn_memory *image, tn_tensor *pixels) {
  ZE(zeCommandListAppendImageCopyFromMemory(app.list, image->handle, values_of(pixels), NULL, NULL,
                                            0, NULL));
  app_finish(&app);
}

static void read_image(const tn_memory *image, tn_tensor *pixels, const tn_native *ready) {
  ze_event_handle_t event = ready ? ready->handle : NULL;
  ZE(zeCommandListAppendImageCopyToMemory(app.list, values_of(pixels), image->handle, NULL, NULL,
                                          ready != NULL, &event));
  app_finish(&app);
}

// Twice, with a refill between.
static void check_image(const tn_format *format) {
  const int64_t channels = format->channels;
  const tn_memory source = new_image(format->format, format->dtype, format->channels);
  const tn_memory target = new_image(format->format, format->dtype, format->channels);
  tn_tensor *x = import(&source, AS(format->dtype, HEIGHT, WIDTH, channels));
  tn_tensor *y = import(&target, AS(format->dtype, HEIGHT, WIDTH, channels));
  for (int round = 0; round < 2; round++) {
    tn_tensor *pixels = ranged(format->dtype, 0, 100, SHAPE(HEIGHT, WIDTH, channels));
    tn_tensor *got = tensor_of(format->dtype, SHAPE(HEIGHT, WIDTH, channels), NULL);
    fill_image(&source, pixels);
    const uint64_t before = transfers();
    add_into(y, x, x);
    assert_ok(tn_context_wait(context));
    cr_assert_eq(transfers(), before, "%s went through the host", format->format);
    read_image(&target, got, NULL);
    assert_close(format->format, got, call_op("Add", TENSORS(pixels, pixels), NO_ATTRS), 0);
  }
}

Test(interop, every_listed_kind_and_format_is_read_and_written_on_the_device) {
  tn_list *formats = NULL;
  assert_ok(tn_list_formats(runtime, "level_zero", &formats));
  cr_assert_eq(tn_list_count(formats), 11);
  for (size_t i = 0; i < tn_list_count(formats); i++) {
    const tn_format *format = tn_list_at(formats, i);
    if (format->format) {
      check_image(format);
    } else if (strcmp(format->kind, TN_ZE_DMA_BUF) == 0) {
      check_dma_buf();
    } else if (strcmp(format->kind, TN_ZE_DEVICE_POINTER) == 0) {
      check_pointer(format->kind, ZE_MEMORY_TYPE_DEVICE);
    } else if (strcmp(format->kind, TN_ZE_SHARED_POINTER) == 0) {
      check_pointer(format->kind, ZE_MEMORY_TYPE_SHARED);
    } else if (strcmp(format->kind, TN_ZE_HOST_POINTER) == 0) {
      check_pointer(format->kind, ZE_MEMORY_TYPE_HOST);
    } else {
      cr_assert_str_eq(format->kind, "host"); // every backend's, and not the plugin's work
    }
  }
  tn_list_release(formats);
}

Test(interop, writing_three_channels_of_an_image_keeps_the_fourth) {
  const tn_memory image = new_image("rgba32f", TN_FLOAT32, 4);
  tn_tensor *before = noise(TN_FLOAT32, HEIGHT, WIDTH, 4);
  tn_tensor *after = noise(TN_FLOAT32, HEIGHT, WIDTH, 4);
  tn_tensor *ones = ranged(TN_FLOAT32, 1, 1, SHAPE(HEIGHT, WIDTH, 3));
  fill_image(&image, before);
  add_into(import(&image, AS(TN_FLOAT32, HEIGHT, WIDTH, 3),
                  .physical_shape = (int64_t[]){HEIGHT, WIDTH, 4}),
           ones, ones);
  assert_ok(tn_context_wait(context));
  read_image(&image, after, NULL);
  for (int i = 0; i < HEIGHT * WIDTH * 4; i++) {
    cr_assert_eq(((float *)values_of(after))[i], i % 4 == 3 ? ((float *)values_of(before))[i] : 2);
  }
}

Test(interop, an_exported_image_is_packed_and_has_an_event) {
  const tn_memory image = new_image("r32f", TN_FLOAT32, 1);
  tn_tensor *x = noise(TN_FLOAT32, HEIGHT, WIDTH);
  tn_tensor *y = import(&image, AS(TN_FLOAT32, HEIGHT, WIDTH));
  tn_tensor *got = noise(TN_FLOAT32, HEIGHT, WIDTH);
  tn_export *loan = NULL;
  add_into(y, x, x);
  assert_ok(tn_tensor_export(context, y, "level_zero", TN_ACCESS_READ, &loan));
  cr_assert_eq(loan->memory->layout, TN_LAYOUT_PACKED);
  cr_assert(loan->memory->handle == image.handle && loan->memory->width == WIDTH);
  cr_assert_str_eq(loan->memory->format, "r32f");
  cr_assert_str_eq(loan->ready->kind, TN_ZE_EVENT);
  cr_assert_eq(COUNTED.waits, 0);
  read_image(loan->memory, got, loan->ready);
  assert_ok(tn_export_release(loan, NULL));
  assert_close("the image", got, call_op("Add", TENSORS(x, x), NO_ATTRS), 0);
}

Test(interop, an_exported_result_outlives_its_tensor_until_the_consumer_is_done) {
  float got[3] = {0};
  tn_export *loan = NULL;
  tn_tensor *columns = NULL;
  assert_ok(tn_scope_begin(context));
  tn_tensor *y = call_op("Neg", TENSORS(floats(SHAPE(2, 3), VALUES(1, 2, 3, 4, 5, 6))), NO_ATTRS);
  assert_ok(tn_tensor_view(context, y, SHAPE(2, 2), (int64_t[]){3, 1}, 1, &columns));
  assert_ok(tn_tensor_export(context, columns, "level_zero", TN_ACCESS_READ, &loan));
  assert_ok(tn_scope_end(context));
  cr_assert_str_eq(loan->memory->kind, TN_ZE_DEVICE_POINTER);
  cr_assert(loan->memory->layout == TN_LAYOUT_PITCHED && loan->memory->row_pitch == 12);
  ze_event_handle_t ready = loan->ready->handle;
  ZE(zeCommandListAppendMemoryCopy(app.list, got,
                                   (char *)loan->memory->handle + loan->memory->offset, sizeof got,
                                   app.events[0], 1, &ready));
  assert_ok(tn_export_release(loan, NATIVE(TN_ZE_EVENT, app.events[0])));
  assert_floats(call_op("Neg", TENSORS(floats(SHAPE(2), VALUES(7, 8))), NO_ATTRS), -7, -8);
  app_finish(&app);
  cr_assert(got[0] == -2 && got[1] == -3);
}

Test(interop, the_producers_event_is_honoured_without_a_wait_on_the_host) {
  static const float values[] = {1, 2};
  void *memory = allocate(ZE_MEMORY_TYPE_DEVICE, sizeof values);
  ZE(zeCommandListAppendMemoryCopy(app.list, memory, values, sizeof values, app.events[0], 0,
                                   NULL));
  tn_tensor *x = import(MEMORY(.kind = TN_ZE_DEVICE_POINTER, .handle = memory, .bytes = 8),
                        AS(TN_FLOAT32, 2), .ready = NATIVE(TN_ZE_EVENT, app.events[0]));
  tn_tensor *y = call_op("Neg", TENSORS(x), NO_ATTRS);
  cr_assert_eq(COUNTED.waits, 0);
  assert_floats(y, -1, -2);
}

Test(interop, an_import_is_released_without_a_wait_for_a_replay_on_another_of_its_memory) {
  tn_graph_port port = {.size = sizeof port, .name = "x", .rank = TN_ANY_RANK};
  tn_graph *graph = NULL;
  tn_value_id value = TN_NO_VALUE;
  assert_ok(tn_graph_create(runtime, &graph));
  assert_ok(tn_graph_add_input(graph, &port, &value));
  for (int i = 0; i < 70; i++) {
    assert_ok(tn_graph_add_node(graph, "Elu", NULL, &(tn_value_id){value}, 1, NO_ATTRS, &value, 1));
  }
  port.name = "y";
  assert_ok(tn_graph_add_output(graph, &port, value));
  float *frame = allocate(ZE_MEMORY_TYPE_HOST, sizeof *frame);
  const tn_memory *memory = MEMORY(.kind = TN_ZE_HOST_POINTER, .handle = frame, .bytes = 4);
  tn_tensor *y = floats(SHAPE(1), VALUES(0));
  tn_tensor *fresh = import(memory, AS(TN_FLOAT32, 1), .ready = NATIVE(TN_ZE_EVENT, app.events[0]));
  *frame = 1;
  assert_ok(tn_scope_begin(context));
  tn_tensor *old =
      import(memory, AS(TN_FLOAT32, 1), .release = count_release, .release_data = &releases);
  for (int run = 0; run < 4; run++) {
    assert_ok(tn_graph_run(context, graph, &old, 1, &y, 1));
    assert_floats(y, 1);
  }
  const driver_counters before = COUNTED;
  assert_ok(tn_graph_run(context, graph, &fresh, 1, &y, 1));
  assert_ok(tn_scope_end(context));
  const bool is_released = releases == 1 && COUNTED.waits == before.waits;
  *frame = 2;
  ZE(zeEventHostSignal(app.events[0]));
  cr_assert(is_released);
  cr_assert_eq(COUNTED.appended_launches - before.appended_launches, 70 - 64);
  assert_floats(y, 2);
  tn_graph_release(graph);
}

Test(interop, an_adopted_buffer_is_reused_and_released_once) {
  void *memory = allocate(ZE_MEMORY_TYPE_DEVICE, 4096);
  tn_tensor *x = noise(TN_FLOAT32, 1024);
  tn_export *loan = NULL;
  assert_ok(tn_tensor_prefetch(context, x, "level_zero"));
  assert_ok(tn_scope_begin(context));
  import(MEMORY(.kind = TN_ZE_DEVICE_POINTER, .handle = memory, .bytes = 4096),
         AS(TN_FLOAT32, 1024), .flags = TN_IMPORT_ADOPT, .release = count_release,
         .release_data = &releases);
  assert_ok(tn_scope_end(context));
  tn_tensor *y = call_op("Abs", TENSORS(x), NO_ATTRS);
  assert_ok(tn_tensor_export(context, y, "level_zero", TN_ACCESS_READ, &loan));
  cr_assert_eq(loan->memory->handle, memory);
  assert_ok(tn_export_release(loan, NULL));
  assert_close("Abs", y, call_op("Abs", TENSORS(x), NO_ATTRS), 0);
  cr_assert_eq(releases, 0);
  stop();
  cr_assert_eq(releases, 1);
}

Test(interop, work_on_the_applications_immediate_list_needs_no_events) {
  float values[] = {1, 2};
  char *memory = allocate(ZE_MEMORY_TYPE_DEVICE, 16);
  tn_memory halves = *MEMORY(.kind = TN_ZE_DEVICE_POINTER, .handle = memory, .bytes = 16);
  assert_ok(tn_context_bind_stream(context, "level_zero", NATIVE(TN_ZE_IMMEDIATE_LIST, app.list)));
  tn_tensor *x = import(&halves, AS(TN_FLOAT32, 2));
  halves.offset = 8;
  tn_tensor *y = import(&halves, AS(TN_FLOAT32, 2));
  for (int round = 0; round < 3; round++) {
    ZE(zeCommandListAppendMemoryCopy(app.list, memory, values, 8, NULL, 0, NULL));
    add_into(y, x, floats(SHAPE(1), VALUES(10)));
    app_copy(&app, values, memory + 8, 8);
  }
  cr_assert(values[0] == 31 && values[1] == 32);
}

Test(interop, the_backend_uses_the_applications_objects_and_no_others) {
  void *handle = NULL;
  assert_ok(tn_context_bind_stream(context, "level_zero", NATIVE(TN_ZE_COMMAND_QUEUE, app.queue)));
  float *shared = allocate(ZE_MEMORY_TYPE_SHARED, 4);
  tn_tensor *x = floats(SHAPE(1), VALUES(2));
  add_into(
      import(MEMORY(.kind = TN_ZE_SHARED_POINTER, .handle = shared, .bytes = 4), AS(TN_FLOAT32, 1)),
      x, x);
  ZE(zeCommandQueueSynchronize(app.queue, UINT64_MAX));
  cr_assert_eq(*shared, 4);
  assert_ok(tn_backend_get_native(runtime, "level_zero", TN_ZE_CONTEXT, &handle));
  cr_assert(handle == app.context && COUNTED.contexts == 1);
  assert_fails(tn_backend_start(runtime, "level_zero:1"), TN_UNAVAILABLE,
               "the application supplied 1");
}

Test(interop, memory_that_is_not_what_it_claims_is_refused) {
  float ordinary[4] = {0};
  application other = app_open(0);
  void *foreign = app_allocate(&other, ZE_MEMORY_TYPE_DEVICE, 16);
  char *memory = allocate(ZE_MEMORY_TYPE_DEVICE, 16);
#define POINTER(name, pointer)                                                                     \
  MEMORY(.kind = (name), .handle = (pointer), .bytes = 16), AS(TN_FLOAT32, 4)
  assert_refused(TN_INVALID_ARGUMENT, "no allocation", POINTER(TN_ZE_HOST_POINTER, ordinary));
  assert_refused(TN_INVALID_ARGUMENT, "no allocation", POINTER(TN_ZE_DEVICE_POINTER, foreign));
  assert_refused(TN_INVALID_ARGUMENT, "no allocation", POINTER(TN_ZE_DEVICE_POINTER, NULL));
  assert_refused(TN_INVALID_ARGUMENT, "is a ze_device_pointer",
                 POINTER(TN_ZE_HOST_POINTER, memory));
  assert_refused(TN_INVALID_ARGUMENT, "has 12 bytes", POINTER(TN_ZE_DEVICE_POINTER, memory + 4));
  assert_refused(TN_INVALID_ARGUMENT, "not aligned", POINTER(TN_ZE_DEVICE_POINTER, memory + 1));
  assert_refused(TN_INVALID_ARGUMENT, "is no dma-buf", POINTER(TN_ZE_DMA_BUF, (void *)9999));
  const int empty = memfd_create("empty", 0);
  assert_refused(TN_INVALID_ARGUMENT, "has 0 bytes",
                 POINTER(TN_ZE_DMA_BUF, (void *)(intptr_t)empty));
  assert_refused(TN_INVALID_ARGUMENT, "must be a ze_event", POINTER(TN_ZE_DEVICE_POINTER, memory),
                 .ready = NATIVE("cl_event", memory));
  ZE(zeMemFree(other.context, foreign));
  app_close(&other);
}

Test(limited, images_that_are_turned_off_are_refused) {
  begin_on(0, STRINGS("level_zero.images=false"));
  const tn_memory image = new_image("r8", TN_UINT8, 1);
  assert_refused(TN_UNSUPPORTED, "level_zero.images is off", &image, AS(TN_UINT8, HEIGHT, WIDTH));
}

Test(limited, the_applications_device_is_used_and_refuses_what_it_lacks) {
  begin_on(1, NULL);
  assert_refused(TN_UNSUPPORTED, "GPU 1 cannot import a dma-buf", POINTER(TN_ZE_DMA_BUF, NULL));
  application first = app;
  ZE(zeDeviceGet(app.driver, &(uint32_t){1}, &first.device));
  void *memory = owned[owned_count++] = app_allocate(&first, ZE_MEMORY_TYPE_DEVICE, 16);
  assert_refused(TN_INVALID_ARGUMENT, "another device", POINTER(TN_ZE_DEVICE_POINTER, memory));
}
