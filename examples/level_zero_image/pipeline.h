// The application's side: plain Level Zero, which knows nothing of Tenon.
#ifndef PIPELINE_H
#define PIPELINE_H

#include <level_zero/ze_api.h>

enum { SIDE = 32, SHAPES = 4, MAX_FRAMES = 64 };

typedef struct pixel {
  uint8_t red, green, blue, alpha;
} pixel;

extern const char *const shape_names[SHAPES];

// Frame n shows shape n % SHAPES.
void draw_frame(int frame, pixel *pixels);

typedef struct pipeline {
  ze_context_handle_t context;
  ze_device_handle_t device;
  ze_command_queue_handle_t queue;
  uint32_t queue_group;
  ze_image_handle_t camera; // RGBA, 8 bits
  ze_image_handle_t result; // one RGBA pixel of float32
  int frame_count;
  void *film;    // on the device: stands in for a decoder's frames
  void *history; // on the device: stands in for whatever uses the results
  ze_command_list_handle_t lists[2 * MAX_FRAMES + 2];
  int list_count;
} pipeline;

// These end the program if Level Zero fails.
void pipeline_open(pipeline *app, int frame_count);
// Queues the refill of the camera's image.
void pipeline_capture(pipeline *app, int frame);
// Queues the use of the result's image.
void pipeline_consume(pipeline *app, int frame);
// Waits, and fetches what each frame's result was.
void pipeline_read_results(pipeline *app, float (*results)[SHAPES]);
void pipeline_close(pipeline *app);

#endif
