// Answers an application's requests, with a thread for each of its channels.
//
// The worker's own socket carries ids to forget. The id 0 comes with the socket of a new channel,
// on which the channel's file comes first.
#include "roles.h"
#include "wire/process.h"

#include <descriptor.h>
#include <heap.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>

// A model's next region, or a loop's next call, usually comes sooner than a thread can be woken.
enum { SPIN_NS = 300000 };

static const struct role *role;
// A request may build on another thread's answer. That order runs through the application, so this
// counter, which each thread touches before and after, makes it hold within this process too.
static atomic_uint turns;

static struct {
  pthread_mutex_t lock;
  struct wire_settings settings; // old ones are kept, since a runtime may still point into them
  char log[CHANNEL_LOG_SIZE];    // goes with the next reply
  atomic_uint log_size;
} shared = {.lock = PTHREAD_MUTEX_INITIALIZER};

static const char *get_env(void *data, const char *name) {
  (void)data;
  const char *value = getenv(name);
  const size_t length = strlen(name);
  pthread_mutex_lock(&shared.lock);
  for (uint32_t i = 0; i < shared.settings.count; i++) {
    const char *setting = shared.settings.items[i];
    value = strncmp(setting, name, length) == 0 && setting[length] == '=' ? setting + length + 1
                                                                          : value;
  }
  pthread_mutex_unlock(&shared.lock);
  return value;
}

static tn_status take_settings(struct served *served) {
  struct arena kept = arena_make(plain_heap());
  pthread_mutex_lock(&shared.lock);
  struct wire copy = wire_for_reading(
      &kept, arena_copy(&kept, served->in.bytes, served->in.size, 1), served->in.size);
  struct wire_settings settings = {0};
  wire_settings(&copy, &settings);
  const tn_status status = wire_status(&copy);
  shared.settings = status == TN_OK ? settings : shared.settings;
  pthread_mutex_unlock(&shared.lock);
  return status;
}

static void keep_log(void *data, uint32_t level, const char *message) {
  (void)data;
  const size_t size = strlen(message) + 1;
  pthread_mutex_lock(&shared.lock);
  if (shared.log_size + 1 + size <= sizeof shared.log) {
    shared.log[shared.log_size] = (char)('0' + level);
    memcpy(shared.log + shared.log_size + 1, message, size);
    shared.log_size += (unsigned)(1 + size);
  }
  pthread_mutex_unlock(&shared.lock);
}

static void hand_over_log(struct channel_header *header) {
  header->log_size = 0;
  if (shared.log_size != 0) {
    pthread_mutex_lock(&shared.lock);
    memcpy(header->log, shared.log, shared.log_size);
    header->log_size = atomic_exchange(&shared.log_size, 0);
    pthread_mutex_unlock(&shared.lock);
  }
}

// The application does these itself, or not at all.
static const char *const own_settings[] = {
    "loader.probe=false", "loader.isolate=", "call.capture=", "cpu.pin=false", NULL};
static const tn_platform platform = {.size = sizeof platform, .log = keep_log, .get_env = get_env};
static const tn_runtime_options options = {.size = sizeof options,
                                           .flags = TN_RUNTIME_NO_DISCOVERY,
                                           .platform = &platform,
                                           .settings = own_settings};

// False once the application has closed the channel.
static bool receive(struct served *served) {
  return message_receive(served->channel.socket, &(char){0}, 1, 0, &served->descriptor) > 0;
}

static bool await_descriptor(struct served *served) {
  while (served->descriptor < 0) {
    if (!receive(served)) {
      return false;
    }
  }
  return true;
}

static bool await_request(struct served *served, uint32_t number) {
  struct channel_header *header = served->channel.header;
  if (channel_spin(&header->application, number, SPIN_NS)) {
    return true;
  }
  bool is_open = true;
  header->worker.sleeps = true;
  while (is_open && header->application.number != number) {
    is_open = receive(served);
  }
  header->worker.sleeps = false;
  return is_open;
}

static tn_status serve(struct served *served) {
  struct channel *channel = &served->channel;
  served->kind = (enum request_kind)channel->header->application.code;
  channel->used = 0;
  TN_TRY(channel_fetch(channel, &channel->header->application, UINT64_MAX, &served->arena,
                       &served->in));
  if (served->kind == ASK_SETTINGS) {
    return take_settings(served);
  }
  if (served->kind != ASK_LOAD) {
    return role->serve(served);
  }
  const tn_status status = await_descriptor(served) ? role->serve(served) : TN_IO_ERROR;
  descriptor_close(&served->descriptor);
  return status;
}

// A failure's reply is its message.
static void answer(struct served *served, uint32_t number) {
  struct channel_header *header = served->channel.header;
  served->out = wire_for_writing(&served->arena);
  note_activity(header, "");
  header->taken = number;
  turns++;
  tn_status status = serve(served);
  status = status == TN_OK ? wire_status(&served->out) : status;
  if (status != TN_OK) {
    const char *message = tn_last_error();
    served->out = wire_for_writing(&served->arena);
    wire_string(&served->out, &message);
  }
  hand_over_log(header);
  turns++;
  if (channel_post(&served->channel, &header->worker, number, status, &served->out) != TN_OK) {
    (void)channel_post(&served->channel, &header->worker, number, TN_OUT_OF_MEMORY,
                       &(struct wire){0});
  }
  arena_free(&served->arena);
}

static void *serve_channel(void *socket) {
  struct served served = {.channel.socket = (int)(intptr_t)socket,
                          .options = &options,
                          .descriptor = -1,
                          .arena = arena_make(plain_heap())};
  if (!await_descriptor(&served)) {
    return NULL;
  }
  if (channel_attach(&served.channel, served.channel.socket, served.descriptor) != TN_OK) {
    _exit(EXIT_FAILURE);
  }
  served.descriptor = -1;
  for (uint32_t number = 1; await_request(&served, number); number++) {
    answer(&served, number);
  }
  return NULL;
}

void serve_channels(const struct role *chosen) {
  role = chosen;
  uint64_t id = 0;
  int socket = -1;
  while (message_receive(WORKER_SOCKET, &id, sizeof id, 0, &socket) == sizeof id) {
    pthread_t thread;
    turns++;
    if (id != 0) {
      role->forget(id);
    } else if (pthread_create(&thread, NULL, serve_channel, (void *)(intptr_t)socket) == 0) {
      (void)pthread_detach(thread);
    } else {
      _exit(EXIT_FAILURE);
    }
  }
}
