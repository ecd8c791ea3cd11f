// The toy plugin: its flags, its backend, its tracker hook and its manifest.
#include "backend.h"
#include "toy.h"

#include <stdatomic.h>

enum { DEVICE_COUNT = 2 };

struct plugin {
  _Atomic uint64_t events[TN_TRACKER_EVENT_DISPOSE + 1];
  _Atomic int64_t resident_bytes;
  toy_table table;
};

static bool is_ours(const char *space) {
  return strncmp(space, TOY_NAME ":", sizeof TOY_NAME) == 0;
}

// A copy arrives by being made here or transferred here, and always leaves with a drop.
static void notify(const tn_tracker_event *event) {
  struct plugin *plugin = event->plugin_state;
  if (event->kind >= TN_COUNT(plugin->events)) {
    return; // a newer host's
  }
  plugin->events[event->kind]++;
  if (is_ours(event->space) &&
      (event->kind == TN_TRACKER_EVENT_CREATE || event->kind == TN_TRACKER_EVENT_TRANSFER)) {
    plugin->resident_bytes += (int64_t)event->bytes;
  } else if (is_ours(event->space) && event->kind == TN_TRACKER_EVENT_DROP) {
    plugin->resident_bytes -= (int64_t)event->bytes;
  }
}

static toy_stats stats(void *data) {
  struct plugin *plugin = data;
  toy_stats result = {.resident_bytes = plugin->resident_bytes};
  for (uint32_t kind = 0; kind < TN_COUNT(plugin->events); kind++) {
    result.events[kind] = plugin->events[kind];
  }
  return result;
}

static tn_status start_plugin(tn_plugin_call *call) {
  struct plugin *plugin = tn_calloc(call->host, 1, sizeof *plugin);
  if (!plugin) {
    return tn_out_of_memory(call);
  }
  plugin->table = (toy_table){sizeof(toy_table),
                              2,
                              plugin,
                              stats,
                              toy_bind,
                              toy_unbind,
                              toy_allocate,
                              toy_free,
                              toy_create_queue,
                              toy_destroy_queue,
                              toy_write,
                              toy_read,
                              toy_record,
                              toy_event_wait,
                              toy_destroy_event,
                              toy_launch,
                              toy_address};
  call->plugin_state = plugin;
  return TN_OK;
}

static void stop_plugin(const tn_plugin_call *call) {
  tn_free(call->host, call->plugin_state);
}

static tn_status start_device(tn_backend_start_call *start) {
  int64_t capacity = 0;
  int64_t delay_us = 0;
  if (start->device >= DEVICE_COUNT) {
    return tn_fail(start, TN_UNAVAILABLE, "there are only %d devices", DEVICE_COUNT);
  }
  // A real driver would be asked. What the user has set takes precedence.
  TN_TRY(start->host->detect_flag(start->host, TOY_NAME ".memory", "268435456"));
  TN_TRY(tn_flag_int(start->host, TOY_NAME ".memory", &capacity));
  TN_TRY(tn_flag_int(start->host, TOY_NAME ".delay_us", &delay_us));
  start->backend_state = toy_open((size_t)capacity, (long)delay_us);
  start->description = "an imaginary accelerator";
  return start->backend_state ? TN_OK : tn_out_of_memory(start);
}

static void stop_device(const tn_backend_call *call) {
  const size_t faults = toy_close(call->backend_state);
  if (faults != 0) {
    tn_log(call->host, TN_LOG_ERROR, "the driver counted %zu leaks and mistakes", faults);
  }
}

static void enter(const tn_backend_call *call) {
  toy_bind(call->backend_state);
}

static void leave(const tn_backend_call *call) {
  toy_unbind(call->backend_state);
}

static void *get_native(const tn_backend_call *call, const char *kind) {
  struct plugin *plugin = call->plugin_state;
  if (strcmp(kind, TOY_TABLE) == 0) {
    return &plugin->table;
  }
  return strcmp(kind, "toy_device") == 0 ? call->backend_state : NULL;
}

static const void *get_table(const tn_backend_call *call, const char *name, uint32_t version) {
  const struct plugin *plugin = call->plugin_state;
  return strcmp(name, TOY_TABLE) == 0 && version <= plugin->table.version ? &plugin->table : NULL;
}

static const tn_flag_def flags[] = {
    TN_FLAG(.name = TOY_NAME ".memory", .type = TN_FLAG_INT, .value = "0", .max = INT64_MAX,
            .doc = "How many bytes of the device's memory to use."),
    TN_FLAG(.name = TOY_NAME ".delay_us", .type = TN_FLAG_INT, .value = "0", .max = 10000000,
            .doc = "Slows each command down by that many microseconds.")};

static const tn_backend_def backends[] = {
    TN_BACKEND(.name = TOY_NAME, .doc = "An example of a device with memory and queues of its own.",
               .priority = 10, .start = start_device, .stop = stop_device, .enter = enter,
               .leave = leave, .device = &toy_device_def, .get_native = get_native,
               .get_table = get_table)};

static const tn_tracker_hook hook = {.size = sizeof hook, .notify = notify};
static const tn_manifest *const parts[] = {&toy_kernels, NULL};

TN_PLUGIN(TOY_NAME, "1.0", TN_BACKENDS(backends), TN_FLAGS(flags), .parts = parts,
          .tracker_hook = &hook, .start = start_plugin, .stop = stop_plugin)
