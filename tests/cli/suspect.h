// Models for the backend of suspect_plugin.c.
#ifndef TESTS_CLI_SUSPECT_H
#define TESTS_CLI_SUSPECT_H

#include "cli/command.h"

#define SUSPECT " --plugin '" FIXTURE("cli_suspect") "' --backend suspect"
#define TOY " --plugin '" BUILD_DIR "/examples/plugins/toy.so' --backend toy"
#define ON_X "model.onnx -i x.npy"

// Starts a model whose input is x, and saves values for that.
static inline void begin_model_of_x(void) {
  add_input("x", FLOAT, "2 3");
  save_npy("x.npy", floats(SHAPE(2, 3), VALUES(-1.25F, 0.5F, 1.75F, -0.25F, 1.125F, -2.5F)));
}

// Each node is named after its output, and the last one's is y.
static inline void add_named(const char *node) {
  char name[64];
  (void)snprintf(name, sizeof name, "name: '%.*s'", (int)strcspn(node, " "), node);
  add_nodes(node, name);
}

static inline void save_chain(const char *const *nodes) {
  begin_model_of_x();
  for (; *nodes; nodes++) {
    add_named(*nodes);
  }
  save_model(14);
}

// A model of one node, of an op of the plugin's own.
static inline void save_own_op(const char *node) {
  begin_model_of_x();
  add_nodes(node, "domain: 'suspect' name: 'own'");
  end_graph("y");
  add_text("opset_import { domain: 'suspect' version: 1 }");
  save_model(14);
}

#endif
