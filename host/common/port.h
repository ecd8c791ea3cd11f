// Compares a tensor with what a graph declares.
#ifndef COMMON_PORT_H
#define COMMON_PORT_H

#include <stdbool.h>
#include <tenon/graph.h>

static inline bool has_declared_shape(const tn_graph_port *port, const tn_view *view) {
  if (port->rank != TN_ANY_RANK && (uint32_t)port->rank != view->rank) {
    return false;
  }
  for (int32_t axis = 0; axis < port->rank; axis++) {
    if (port->shape[axis] >= 0 && port->shape[axis] != view->shape[axis]) {
      return false;
    }
  }
  return true;
}

#endif
