// Memory for packed weights. Large pieces share slabs that can be backed by huge pages, which make
// weights quicker both to write and to stream.
#ifndef ONEDNN_SLABS_H
#define ONEDNN_SLABS_H

#include <pthread.h>
#include <tenon/plugin.h>

typedef struct dnn_slabs {
  pthread_mutex_t lock;
  struct dnn_slab *current;
} dnn_slabs;

void dnn_slabs_init(dnn_slabs *slabs);
// Pieces may outlive this.
void dnn_slabs_deinit(const tn_host *host, dnn_slabs *slabs);

// 64-byte aligned and not initialised, or null. Any thread may call these.
void *dnn_slabs_allocate(const tn_host *host, dnn_slabs *slabs, size_t bytes);
void dnn_slabs_free(const tn_host *host, void *piece);

#endif
