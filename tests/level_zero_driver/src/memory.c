// Memory: device addresses that the host cannot touch, guard pages, and the check for races.
#include "driver.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#define DEVICE_SPACE ((size_t)64 << 30)
enum { PAGE = 4096, DEVICE_PAGE = 65536, ALIGNMENT = 64 };

static char *device_space;
static size_t next_offset;
static memory *allocations;
static struct sigaction previous_action;

static size_t round_up(size_t size, size_t step) {
  return (size + step - 1) / step * step;
}

static bool within(const void *address, const char *start, size_t size) {
  return (uintptr_t)address - (uintptr_t)start < size;
}

static void explain_crash(int number, siginfo_t *info, void *unused) {
  (void)unused;
  if (within(info->si_addr, device_space, DEVICE_SPACE)) {
    fault("the host touched device memory at %p", info->si_addr);
  }
  for (const memory *each = allocations; each; each = each->next) {
    if (within(info->si_addr, each->mapping, each->mapping_size)) {
      fault("an access is out of bounds, at offset %td of an allocation of %zu bytes",
            (char *)info->si_addr - each->bytes, each->size);
    }
  }
  sigaction(number, &previous_action, NULL); // the access is tried again, and goes to that
}

static char *reserve(size_t size) {
  char *start = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return start == MAP_FAILED ? NULL : start;
}

bool memory_start(void) {
  if (!device_space) {
    device_space = reserve(DEVICE_SPACE);
    const struct sigaction action = {.sa_sigaction = explain_crash, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, &previous_action);
  }
  return device_space != NULL;
}

// Goes round the whole space before it reuses an address, so that stale pointers are caught.
static char *device_address(size_t size) {
  const size_t taken = round_up(size + 1, DEVICE_PAGE);
  for (const memory *each = allocations;;) {
    if (next_offset + taken > DEVICE_SPACE) {
      next_offset = 0;
      each = allocations;
    }
    char *address = device_space + next_offset;
    if (!each) {
      next_offset += taken;
      return address;
    }
    if (within(address, each->address, each->size) || within(each->address, address, taken)) {
      next_offset = round_up((size_t)(each->address - device_space) + each->size + 1, DEVICE_PAGE);
      each = allocations;
    } else {
      each = each->next;
    }
  }
}

// The contents end at a guard page. They start as NaNs, as no GPU promises zeros.
memory *memory_create(object_kind kind, void *context, device *owner, ze_memory_type_t type,
                      size_t size, int descriptor) {
  const size_t pages = round_up(size, PAGE);
  const size_t mapping_size = pages + (size_t)2 * PAGE;
  const bool on_device = owner && type == ZE_MEMORY_TYPE_DEVICE;
  if (request_fails() || (on_device && owner->used_bytes + size > control.memory)) {
    return NULL;
  }
  char *mapping = reserve(mapping_size);
  const int flags = MAP_FIXED | (descriptor < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED);
  if (!mapping ||
      mmap(mapping + PAGE, pages, PROT_READ | PROT_WRITE, flags, descriptor, 0) == MAP_FAILED) {
    fault("cannot map %zu bytes", size);
  }
  memory *created = object_create(kind, sizeof *created, context, NULL);
  created->type = type;
  created->device = owner;
  created->size = size;
  created->mapping = mapping;
  created->mapping_size = mapping_size;
  created->bytes = mapping + PAGE;
  if (descriptor < 0) {
    created->bytes += pages - round_up(size, ALIGNMENT);
    memset(created->bytes, 0xff, size);
  }
  created->address = on_device ? device_address(size) : created->bytes;
  if (on_device) {
    owner->used_bytes += size;
    control.counted.allocations++;
  }
  created->next = allocations;
  return allocations = created;
}

void memory_destroy(memory *destroyed) {
  object_destroy(&destroyed->base);
  memory **link = &allocations;
  while (*link != destroyed) {
    link = &(*link)->next;
  }
  *link = destroyed->next;
  if (destroyed->type == ZE_MEMORY_TYPE_DEVICE) {
    destroyed->device->used_bytes -= destroyed->size;
  }
  munmap(destroyed->mapping, destroyed->mapping_size);
  free(destroyed->history);
  destroyed->history = NULL;
}

static memory *find(const void *address) {
  memory *each = allocations;
  while (each && !within(address, each->address, each->size)) {
    each = each->next;
  }
  return each;
}

place memory_locate(const object *user, const device *on, const void *address, size_t size) {
  memory *found = find(address);
  if (!found) {
    if (within(address, device_space, DEVICE_SPACE)) {
      fault("%p is in no allocation: it was freed, or is out of bounds", address);
    }
    return (place){.bytes = (char *)address};
  }
  const size_t offset = (size_t)((const char *)address - found->address);
  object_check_context(&found->base, user);
  if (found->type == ZE_MEMORY_TYPE_DEVICE && found->device != on) {
    fault("%s uses memory of %s", on->name, found->device->name);
  }
  if (size > found->size - offset) {
    fault("%zu bytes at offset %zu are out of bounds of an allocation of %zu", size, offset,
          found->size);
  }
  return (place){.memory = found, .bytes = found->bytes + offset};
}

void memory_access(place where, size_t size, bool writes, const char *by, stamp now,
                   const order *complete) {
  memory *used = where.memory;
  if (!used) {
    return;
  }
  const size_t begin = (size_t)(where.bytes - used->bytes);
  const access_record added = {now, begin, begin + size, writes, by};
  size_t kept = 0;
  for (size_t i = 0; i < used->history_count; i++) {
    const access_record old = used->history[i];
    const bool ordered = order_has(complete, old.command);
    const bool own = old.command.queue == now.queue && old.command.index == now.index;
    if (!ordered && !own && (writes || old.writes) && old.begin < added.end && begin < old.end) {
      fault("%s %s memory that %s %s, with no barrier or event between them", by,
            writes ? "writes" : "reads", old.by, old.writes ? "writes" : "reads");
    }
    const bool replaced =
        ordered && begin <= old.begin && old.end <= added.end && (writes || !old.writes);
    if (!replaced) {
      used->history[kept++] = old;
    }
  }
  used->history_count = kept;
  APPEND(used->history, used->history_count, added);
}

static ze_result_t allocate(void *context, device *owner, ze_memory_type_t type, size_t size,
                            int descriptor, void **out_address) {
  LOCKED;
  if (size == 0 || size > control.max_allocation) {
    return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
  }
  if (owner && owner->lost) {
    return ZE_RESULT_ERROR_DEVICE_LOST;
  }
  const memory *created = memory_create(OBJECT_MEMORY, context, owner, type, size, descriptor);
  if (!created) {
    return owner ? ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY : ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  }
  *out_address = created->address;
  return ZE_RESULT_SUCCESS;
}

// A memfd stands in for a dma-buf.
static ze_result_t allocate_device(ze_context_handle_t context,
                                   const ze_device_mem_alloc_desc_t *desc, size_t size,
                                   size_t alignment, device *owner, void **out_address) {
  (void)alignment;
  check_type(desc, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
  const ze_external_memory_import_fd_t *import = desc->pNext;
  if (import) {
    check_type(import, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD);
    if (!owner->full || import->flags != ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF) {
      return ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
    }
    if (lseek(import->fd, 0, SEEK_END) < (off_t)size) {
      return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    }
  }
  const ze_result_t result =
      allocate(context, owner, ZE_MEMORY_TYPE_DEVICE, size, import ? import->fd : -1, out_address);
  if (import && result == ZE_RESULT_SUCCESS && control.closes_descriptors) {
    close(import->fd);
  }
  return result;
}

static ze_result_t allocate_host(ze_context_handle_t context, const ze_host_mem_alloc_desc_t *desc,
                                 size_t size, size_t alignment, void **out_address) {
  (void)alignment;
  check_type(desc, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
  return allocate(context, NULL, ZE_MEMORY_TYPE_HOST, size, -1, out_address);
}

static ze_result_t allocate_shared(ze_context_handle_t context,
                                   const ze_device_mem_alloc_desc_t *device_desc,
                                   const ze_host_mem_alloc_desc_t *host_desc, size_t size,
                                   size_t alignment, device *owner, void **out_address) {
  (void)alignment;
  check_type(device_desc, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
  check_type(host_desc, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
  return allocate(context, owner, ZE_MEMORY_TYPE_SHARED, size, -1, out_address);
}

static memory *find_in(ze_context_handle_t context, const void *address) {
  memory *found = find(address);
  return found && found->base.context == object_check(context, OBJECT_CONTEXT) ? found : NULL;
}

static ze_result_t free_memory(ze_context_handle_t context, void *address) {
  LOCKED;
  memory *found = find_in(context, address);
  if (!found || found->address != address) {
    fault("%p is freed, but is no allocation of that context", address);
  }
  memory_destroy(found);
  return ZE_RESULT_SUCCESS;
}

static ze_result_t properties(ze_context_handle_t context, const void *address,
                              ze_memory_allocation_properties_t *out, device **out_device) {
  LOCKED;
  check_type(out, ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES);
  const memory *found = find_in(context, address);
  out->type = found ? found->type : ZE_MEMORY_TYPE_UNKNOWN;
  out->id = (uintptr_t)found;
  out->pageSize = PAGE;
  if (out_device) {
    *out_device = found ? found->device : NULL;
  }
  return ZE_RESULT_SUCCESS;
}

static ze_result_t address_range(ze_context_handle_t context, const void *address, void **out_base,
                                 size_t *out_size) {
  LOCKED;
  const memory *found = find_in(context, address);
  if (found && out_base) {
    *out_base = found->address;
  }
  if (found && out_size) {
    *out_size = found->size;
  }
  return found ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNKNOWN;
}

TABLE(Mem, mem, .pfnAllocShared = allocate_shared, .pfnAllocDevice = allocate_device,
      .pfnAllocHost = allocate_host, .pfnFree = free_memory, .pfnGetAllocProperties = properties,
      .pfnGetAddressRange = address_range)
