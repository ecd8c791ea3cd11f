// Checks and copies a manifest's backends, kernels and flags.
#include "registry/catalog.h"

#include "tensor/tracker.h"
#include <sized.h>

enum { LONGEST_NAME = 128, MOST_ITEMS = 1 << 20, MOST_PARTS = 1024 };

tn_status check_name(const char *what, const char *name, const char *extra) {
  if (!name || !*name) {
    return invalid("%s has no name", what);
  }
  for (const char *c = name; *c; c++) {
    const bool plain = (*c >= '0' && *c <= '9') || ((*c | 0x20) >= 'a' && (*c | 0x20) <= 'z');
    if (c - name == LONGEST_NAME || (!plain && !strchr(extra, *c))) {
      return invalid("%s is named '%.*s', but a name has at most %d letters, digits and \"%s\"",
                     what, LONGEST_NAME, name, LONGEST_NAME, extra);
    }
  }
  return TN_OK;
}

static tn_status read_kernel(struct kernel *kernel, struct arena *arena, struct module *module) {
  tn_kernel_def *def = &kernel->def;
  TN_TRY(check_name("a kernel's op", def->op, "_-."));
  TN_TRY(check_name("a kernel's backend", def->backend, "_-."));
  if (!def->run) {
    return invalid("its kernel for %s has no run function", def->op);
  }
  if (def->flags & ~(uint32_t)(TN_KERNEL_STRIDED | TN_KERNEL_IN_PLACE)) {
    return invalid("its kernel for %s has unknown flags (%#x)", def->op, def->flags);
  }
  TN_TRY(atom_intern(module->runtime, def->op, &kernel->op));
  TN_TRY(atom_intern(module->runtime, def->backend, &kernel->backend));
  def->op = kernel->op->text;
  def->backend = kernel->backend->text;
  def->name = def->name ? arena_string(arena, def->name) : def->op;
  def->types = arena_types(arena, def->types);
  def->definer = def->definer ? arena_string(arena, def->definer) : NULL;
  kernel->module = module;
  kernel->serial = next_serial(module->runtime);
  return TN_OK;
}

static tn_status read_formats(tn_device_def *device, struct arena *arena) {
  if (device->format_count == 0) {
    return TN_OK;
  }
  if (!device->formats || !device->import_memory || device->format_count > MOST_ITEMS) {
    return invalid("its device lists formats, but lacks the list or import_memory");
  }
  tn_format *formats = ARENA_NEW(arena, tn_format, device->format_count);
  if (!formats) {
    return out_of_memory();
  }
  for (size_t i = 0; i < device->format_count; i++) {
    tn_format *format = &formats[i];
    if (!sized_read_at(format, sizeof *format, device->formats, i) || !format->kind) {
      return invalid("its device's format %zu has a wrong size, or no kind", i);
    }
    if (format->format && (!device->copy || format->channels == 0)) {
      return invalid("its device's image format '%s' needs channels and a copy function",
                     format->format);
    }
  }
  device->formats = formats;
  return TN_OK;
}

static tn_status read_device(tn_backend_def *def, struct arena *arena) {
  tn_device_def *device = ARENA_NEW(arena, tn_device_def, 1);
  if (!device) {
    return out_of_memory();
  }
  if (def->extends) {
    return invalid("it extends '%s', and so cannot have a device of its own", def->extends);
  }
  if (!sized_read(device, sizeof *device, def->device) || !device->allocate || !device->free ||
      !device->upload || !device->download) {
    return invalid("its device has a wrong size, or lacks allocate, free, upload or download");
  }
  const int events = !!device->record_event + !!device->queue_wait + !!device->wait_event +
                     !!device->event_done + !!device->destroy_event;
  if ((events != 0 || device->import_event) && events != 5) {
    return invalid("its device must have all of record_event, queue_wait, wait_event, event_done "
                   "and destroy_event, or none");
  }
  if (device->alignment & (device->alignment - 1)) {
    return invalid("its device's alignment is not a power of two");
  }
  device->alignment = device->alignment ? device->alignment : CACHE_LINE;
  def->device = device;
  return read_formats(device, arena);
}

static tn_status read_claim(tn_backend_def *def, struct arena *arena) {
  tn_claim_def *claim = ARENA_NEW(arena, tn_claim_def, 1);
  if (!claim) {
    return out_of_memory();
  }
  if (!sized_read(claim, sizeof *claim, def->claim) || !claim->claim || !claim->run ||
      (claim->flags & ~(uint32_t)TN_KERNEL_STRIDED)) {
    return invalid("its claim hook has a wrong size or unknown flags, or lacks claim or run");
  }
  def->claim = claim;
  return TN_OK;
}

static tn_status read_backend_parts(struct backend *backend, struct arena *arena) {
  tn_backend_def *def = &backend->def;
  if (def->flags & ~(uint32_t)(TN_BACKEND_SERIAL | TN_BACKEND_EXCLUSIVE)) {
    return invalid("it has unknown flags (%#x)", def->flags);
  }
  if (def->extends) {
    TN_TRY(check_name("what it extends", def->extends, "_-."));
    TN_TRY(atom_intern(backend->module->runtime, def->extends, &backend->extends));
  }
  if (def->device) {
    TN_TRY(read_device(def, arena));
  }
  if (!def->claim) {
    return TN_OK;
  }
  backend->hook_first_revision =
      known_first_revision(sized_size(def->claim), offsetof(tn_claim_def, traits));
  return read_claim(def, arena);
}

static tn_status read_backend(struct backend *backend, struct arena *arena, struct module *module) {
  TN_TRY(check_name("a backend", backend->def.name, "_-."));
  if (strcmp(backend->def.name, space_name(NULL)) == 0) {
    return invalid("a backend cannot be named '%s', which names the host's memory",
                   backend->def.name);
  }
  TN_TRY(atom_intern(module->runtime, backend->def.name, &backend->name));
  backend->module = module;
  backend->serial = next_serial(module->runtime);
  const tn_status status = read_backend_parts(backend, arena);
  return prefix_failure(status, "backend '%s'", backend->def.name);
}

static bool is_in_namespace(const char *flag, const char *owner) {
  const size_t length = strlen(owner);
  return strncmp(flag, owner, length) == 0 && flag[length] == '.' && flag[length + 1];
}

static tn_status check_flag(const struct catalog *catalog, const tn_flag_def *def,
                            const char *plugin) {
  TN_TRY(check_name("a flag", def->name, "_-."));
  bool owned = is_in_namespace(def->name, plugin);
  for (size_t i = 0; i < catalog->backend_count; i++) {
    owned = owned || is_in_namespace(def->name, catalog->backends[i].def.name);
  }
  if (!owned) {
    return invalid("flag '%s' must begin with '%s.' or with one of its backends' names", def->name,
                   plugin);
  }
  return flag_check(def);
}

static tn_status read_item(void *def, uint32_t size, const void *array, size_t index,
                           const char *what) {
  return array && sized_read_at(def, size, array, index)
             ? TN_OK
             : invalid("%s %zu of its manifest is missing, or has a wrong size", what, index);
}

static tn_status read_part(struct catalog *catalog, struct arena *arena, struct module *module,
                           const tn_manifest *part) {
  for (size_t i = 0; i < part->op_count; i++) {
    tn_op_def def;
    TN_TRY(read_item(&def, sizeof def, part->ops, i, "op"));
    TN_TRY(schema_read(&catalog->schemas[catalog->schema_count++], arena, module, &def));
  }
  for (size_t i = 0; i < part->backend_count; i++) {
    struct backend *backend = &catalog->backends[catalog->backend_count++];
    TN_TRY(read_item(&backend->def, sizeof backend->def, part->backends, i, "backend"));
    TN_TRY(read_backend(backend, arena, module));
  }
  for (size_t i = 0; i < part->kernel_count; i++) {
    struct kernel *kernel = &catalog->kernels[catalog->kernel_count];
    kernel->order = (int64_t)catalog->kernel_count++;
    TN_TRY(read_item(&kernel->def, sizeof kernel->def, part->kernels, i, "kernel"));
    kernel->known_first_revision =
        known_first_revision(sized_size(part->kernels), offsetof(tn_kernel_def, traits));
    TN_TRY(read_kernel(kernel, arena, module));
  }
  for (size_t i = 0; i < part->flag_count; i++) {
    tn_flag_def *def = &catalog->flags[catalog->flag_count++].def;
    TN_TRY(read_item(def, sizeof *def, part->flag_defs, i, "flag"));
  }
  return TN_OK;
}

// The manifest itself at 0, then its parts; TN_NOT_FOUND past the last.
static tn_status part_at(const tn_manifest *manifest, size_t index, tn_manifest *part) {
  if (index == 0) {
    *part = *manifest;
    return TN_OK;
  }
  if (!manifest->parts || !manifest->parts[index - 1]) {
    return TN_NOT_FOUND;
  }
  if (index > MOST_PARTS) {
    return invalid("its manifest has more than %d parts", MOST_PARTS);
  }
  return sized_read(part, sizeof *part, manifest->parts[index - 1])
             ? TN_OK
             : invalid("part %zu of its manifest has a wrong size", index - 1);
}

static tn_status allocate(struct catalog *catalog, struct arena *arena,
                          const tn_manifest *manifest) {
  struct catalog total = {0};
  tn_manifest part;
  tn_status status = TN_OK;
  for (size_t i = 0; (status = part_at(manifest, i, &part)) == TN_OK; i++) {
    total.schema_count += part.op_count;
    total.backend_count += part.backend_count;
    total.kernel_count += part.kernel_count;
    total.flag_count += part.flag_count;
  }
  if (status != TN_NOT_FOUND) { // which says that there are no more parts
    return status;
  }
  if (total.schema_count + total.backend_count + total.kernel_count + total.flag_count >
      MOST_ITEMS) {
    return invalid("its manifest lists more than %d things", MOST_ITEMS);
  }
  *catalog = (struct catalog){.schemas = ARENA_NEW(arena, struct schema, total.schema_count),
                              .backends = ARENA_NEW(arena, struct backend, total.backend_count),
                              .kernels = ARENA_NEW(arena, struct kernel, total.kernel_count),
                              .flags = ARENA_NEW(arena, struct flag_declaration, total.flag_count)};
  return arena_status(arena);
}

tn_status catalog_read(struct catalog *catalog, struct arena *arena, struct module *module,
                       const tn_manifest *manifest) {
  TN_TRY(allocate(catalog, arena, manifest));
  tn_manifest part;
  for (size_t i = 0; part_at(manifest, i, &part) == TN_OK; i++) {
    TN_TRY(read_part(catalog, arena, module, &part));
  }
  for (size_t i = 0; i < catalog->flag_count; i++) {
    TN_TRY(check_flag(catalog, &catalog->flags[i].def, module->name));
  }
  return arena_status(arena);
}
