// Makes a piece from its description, and runs it slice by slice.
#include "library/piece.h"

#include "library/slices.h"
#include "sizes.h"

static tn_status create_main(const tn_call *call, const dnn_spec *spec, dnn_stage *main) {
  dnn_desc *descs[DNN_OPERANDS] = {0};
  int described = 1;
  for (int i = 0; i < DNN_OPERANDS; i++) {
    const dnn_operand *operand = &spec->operands[i];
    dnn_layout layout = operand->layout;
    layout.type = operand->inner_type ? operand->inner_type : layout.type;
    if (layout.rank > 0) {
      descs[i] = dnn_desc_create(&layout, operand->any_layout);
      described &= descs[i] != NULL;
    }
  }
  const tn_status status = described ? dnn_stage_create(call, spec, descs, main)
                                     : dnn_check(call, dnnl_invalid_arguments);
  for (int i = 0; i < DNN_OPERANDS; i++) {
    dnn_desc_destroy(descs[i]);
  }
  return status;
}

static void fit_scratchpad(dnn_piece *piece, const dnn_stage *stage) {
  const uint64_t size = dnn_stage_scratchpad(stage);
  if (size > piece->scratchpad_size) {
    piece->scratchpad_size = size;
  }
}

static tn_status bind_operands(const tn_call *call, dnn_piece *piece) {
  const dnn_spec *spec = &piece->spec;
  uint64_t *size = &piece->scratchpad_offset;
  fit_scratchpad(piece, &piece->main);
  for (int i = 0; i < DNN_OPERANDS; i++) {
    if (spec->operands[i].layout.rank > 0) {
      TN_TRY(dnn_bind(call, spec, i, &piece->main, size, &piece->bindings[i]));
      fit_scratchpad(piece, &piece->bindings[i].reorder);
    }
  }
  piece->totals_offset = dnn_reserve(size, dnn_slice_totals_size(spec));
  return TN_OK;
}

// The `brg` code adds up blocks, but not for a vector, which a thread's part of a matrix may be.
static int sums_in_blocks(const dnn_piece *piece) {
  const dnn_layout *y = &piece->spec.operands[DNN_Y].layout;
  return strstr(piece->name, "brg") && y->sizes[y->rank - 2] > 1 && y->sizes[y->rank - 1] > 1;
}

tn_status dnn_piece_init(const tn_call *call, const dnn_part *part, dnn_piece *piece) {
  const dnn_spec *spec = &piece->spec;
  piece->spec = part->spec;
  piece->window = part->window;
  piece->spec.window = part->spec.window ? &piece->window : NULL;
  TN_TRY(create_main(call, spec, &piece->main));
  TN_TRY(dnn_check(call,
                   dnnl_primitive_desc_query(dnn_stage_desc(&piece->main), dnnl_query_impl_info_str,
                                             0, (void *)&piece->name)));
  const int is_hot = spec->kind == DNN_KIND_MATMUL || spec->kind == DNN_KIND_CONV;
  if (is_hot && strstr(piece->name, "ref")) {
    return tn_decline(call, "oneDNN has only its slow '%s' for this case", piece->name);
  }
  if (spec->needs_blocks && !sums_in_blocks(piece)) {
    return tn_decline(call, "oneDNN would make one sum of all the terms");
  }
  return bind_operands(call, piece);
}

void dnn_piece_deinit(const dnn_piece *piece) {
  for (int i = 0; i < DNN_OPERANDS; i++) {
    dnn_binding_destroy(&piece->bindings[i]);
  }
  dnnl_primitive_destroy(piece->main.primitive);
}

// All else is the same for all parts of a primitive, or follows from this.
int dnn_piece_fits(const dnn_piece *piece, const dnn_part *part) {
  int same = piece->spec.shares_results == part->spec.shares_results &&
             (piece->spec.scales == part->spec.scales || dnn_scales_argument() != 0) &&
             piece->window.pad_begin[0] == part->window.pad_begin[0] &&
             piece->window.pad_end[0] == part->window.pad_end[0];
  for (int i = 0; i < DNN_OPERANDS; i++) {
    same &= memcmp(piece->spec.operands[i].layout.sizes, part->spec.operands[i].layout.sizes,
                   sizeof(dnnl_dims_t)) == 0;
  }
  return same;
}

static dnnl_status_t run_slice(const tn_call *call, const dnn_piece *piece, const void *const *data,
                               int64_t slice, void *y, const dnn_scratch *scratch) {
  dnn_argument arguments[DNN_OPERANDS + 1];
  int count = 0;
  for (int i = 0; i < DNN_OPERANDS; i++) {
    const dnn_binding *bound = &piece->bindings[i];
    if (bound->outer && bound->argument != 0) {
      arguments[count] = (dnn_argument){bound->argument, bound->inner, NULL};
      DNN_TRY(dnn_bring_in(call, &piece->spec, i, bound, slice, i == DNN_Y ? y : data[i], scratch,
                           &arguments[count++].data));
    }
  }
  DNN_TRY(
      dnn_stage_run(call, &piece->main, arguments, count, scratch->scratchpad, scratch->handles));
  DNN_TRY(dnn_bring_out(call, &piece->bindings[DNN_Y], y, scratch));
  dnn_add_slice(&piece->spec, slice, y, dnn_at(scratch->copies, piece->totals_offset));
  return dnnl_success;
}

dnnl_status_t dnn_piece_run(const tn_call *call, const dnn_piece *piece, const void *const *data,
                            int64_t skipped, void *scratch, dnn_handles *handles) {
  const dnn_scratch areas = {scratch, dnn_at(scratch, piece->scratchpad_offset), handles};
  const int is_copied = dnn_slice_buffer_size(&piece->spec, DNN_Y) != 0;
  void *y = is_copied ? dnn_at(scratch, piece->bindings[DNN_Y].slice_offset) : (void *)data[DNN_Y];
  for (int64_t slice = 0; slice < dnn_slice_count(&piece->spec) && !tn_is_cancelled(call);
       slice++) {
    DNN_TRY(run_slice(call, piece, data, slice, y, &areas));
  }
  if (is_copied) {
    dnn_store_result(&piece->spec, y, skipped, (void *)data[DNN_Y]);
  }
  return dnnl_success;
}
