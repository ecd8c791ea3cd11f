// Runs a model inside an application's Level Zero pipeline, from one of its images into another.
//
//   level_zero_image examples/model/shapes.onnx [FRAMES]
//
// Between the first frame and the last, nothing crosses to the host and the host never waits. All
// the work is on the application's queue, so it needs no events.
#include "pipeline.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <tenon/level_zero.h>
#include <tenon/onnx.h>
#include <tenon/tenon.h>

static void check(tn_status status) {
  if (status != TN_OK) {
    (void)fprintf(stderr, "%s\n", tn_last_error());
    exit(EXIT_FAILURE);
  }
}

// The model takes planes of red, green and blue. These strides find them among RGBA pixels.
static const int64_t planes[] = {1, 3, SIDE, SIDE};
static const int64_t pixel_strides[] = {0, 1, (int64_t)4 * SIDE, 4};

static tn_tensor *import(tn_context *context, tn_memory memory, tn_import tensor) {
  tn_tensor *imported = NULL;
  memory.size = sizeof memory;
  tensor.size = sizeof tensor;
  tensor.memory = &memory;
  check(tn_tensor_import(context, &tensor, &imported));
  return imported;
}

static void classify(tn_context *context, tn_graph *model, tn_tensor *bytes, tn_tensor *white,
                     tn_tensor *probabilities) {
  const tn_attr to_float32 = TN_INT_ATTR("to", 1);
  tn_tensor *levels = NULL;
  tn_tensor *picture = NULL;
  check(tn_scope_begin(context));
  check(tn_call_by_name(context, "Cast", &bytes, 1, &to_float32, 1, &levels, 1));
  check(tn_call_by_name(context, "Div", (tn_tensor *[]){levels, white}, 2, NULL, 0, &picture, 1));
  check(tn_graph_run(context, model, &picture, 1, &probabilities, 1));
  check(tn_scope_end(context));
}

static void run_frames(tn_context *context, tn_graph *model, tn_tensor *white, pipeline *app) {
  const tn_native queue = {.size = sizeof queue, .kind = TN_ZE_COMMAND_QUEUE, .handle = app->queue};
  check(tn_context_set_backend(context, "level_zero"));
  check(tn_context_set_fallback(context, 0));
  check(tn_context_bind_stream(context, "level_zero", &queue));
  tn_tensor *camera = import(context,
                             (tn_memory){.kind = TN_ZE_IMAGE,
                                         .handle = app->camera,
                                         .format = "rgba8",
                                         .width = SIDE,
                                         .height = SIDE},
                             (tn_import){.flags = TN_IMPORT_READ_ONLY,
                                         .backend = "level_zero",
                                         .dtype = TN_UINT8,
                                         .rank = 4,
                                         .shape = planes,
                                         .strides = pixel_strides});
  // The four probabilities are one pixel.
  tn_tensor *result = import(
      context,
      (tn_memory){
          .kind = TN_ZE_IMAGE, .handle = app->result, .format = "rgba32f", .width = 1, .height = 1},
      (tn_import){.backend = "level_zero",
                  .dtype = TN_FLOAT32,
                  .rank = 2,
                  .shape = (int64_t[]){1, SHAPES}});

  for (int frame = 0; frame < app->frame_count; frame++) {
    pipeline_capture(app, frame);
    classify(context, model, camera, white, result);
    pipeline_consume(app, frame);
  }
}

// Whether a frame's result names its shape, and matches what the CPU makes of the same pixels.
static int is_right(tn_context *context, tn_graph *model, tn_tensor *white, int frame,
                    const float *got) {
  static pixel pixels[SIDE * SIDE];
  float wanted[SHAPES];
  tn_tensor *output = NULL;
  draw_frame(frame, pixels);
  check(tn_context_set_backend(context, "reference"));
  check(tn_scope_begin(context));
  check(tn_tensor_create(context, TN_FLOAT32, 2, (int64_t[]){1, SHAPES}, NULL, &output));
  tn_tensor *bytes =
      import(context, (tn_memory){.kind = "host", .handle = pixels, .bytes = sizeof pixels},
             (tn_import){.dtype = TN_UINT8, .rank = 4, .shape = planes, .strides = pixel_strides});
  classify(context, model, bytes, white, output);
  check(tn_tensor_read(output, wanted, sizeof wanted));
  check(tn_scope_end(context));
  int right = got[frame % SHAPES] > 0.5F;
  for (int i = 0; i < SHAPES; i++) {
    right &= fabsf(got[i] - wanted[i]) <= 1e-3F * wanted[i] + 1e-12F;
  }
  printf("frame %d: %s, %.3f%s\n", frame, shape_names[frame % SHAPES], got[frame % SHAPES],
         right ? "" : " (wrong)");
  return right;
}

int main(int argc, char **argv) {
  const long frames = argc == 3 ? strtol(argv[2], NULL, 10) : 8;
  if (argc < 2 || argc > 3 || frames < 1 || frames > MAX_FRAMES) {
    (void)fprintf(stderr, "usage: %s MODEL.onnx [FRAMES, at most %d]\n", argv[0], MAX_FRAMES);
    return 2;
  }
  static pipeline app;
  pipeline_open(&app, (int)frames);

  tn_runtime *runtime = NULL;
  tn_context *context = NULL;
  tn_graph *model = NULL;
  tn_tensor *white = NULL;
  check(tn_runtime_create(NULL, &runtime));
  check(tn_backend_set_native(runtime, "level_zero", TN_ZE_CONTEXT, app.context));
  check(tn_backend_set_native(runtime, "level_zero", TN_ZE_DEVICE, app.device));
  check(tn_onnx_load(runtime, argv[1], NULL, &model));
  check(tn_context_create(runtime, &context));
  check(tn_scope_begin(context));
  check(tn_tensor_create(context, TN_FLOAT32, 0, NULL, &(float){255}, &white));

  run_frames(context, model, white, &app);

  static float results[MAX_FRAMES][SHAPES];
  pipeline_read_results(&app, results);
  int all_right = 1;
  for (int frame = 0; frame < frames; frame++) {
    all_right &= is_right(context, model, white, frame, results[frame]);
  }

  tn_graph_release(model);
  tn_context_release(context);
  tn_runtime_release(runtime);
  pipeline_close(&app);
  return all_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
