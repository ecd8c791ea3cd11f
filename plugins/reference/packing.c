// Ops that change how values lie in bits: Pack, Unpack and BitCast.
#include "packing.h"

#include "narrow.h"

static const tn_dtype words[] = {TN_UINT8, TN_UINT32, 0};

tn_status ref_read_packing(const tn_call *call, packing *out) {
  const bool has_bits = tn_attr_of(call, "bits");
  *out = (packing){.radix = 2, .group_size = 1, .width = 1};
  TN_TRY(tn_check_axis(call, tn_attr_int(call, "axis"), call->inputs[0]->rank, &out->axis));
  if (has_bits == (tn_attr_of(call, "radix") != NULL) ||
      has_bits == (tn_attr_of(call, "group_size") != NULL)) {
    return tn_invalid(call, "it needs either 'bits', or both 'radix' and 'group_size'");
  }
  out->radix =
      has_bits ? 1 << tn_clamp(tn_attr_int(call, "bits"), 0, 9) : tn_attr_int(call, "radix");
  if (out->radix < 2 || out->radix > 256) {
    return tn_invalid(call, "a code has 1 to 8 bits, or a radix of 2 to 256");
  }
  if (!has_bits) {
    TN_TRY(ref_count_attr(call, "group_size", 1, &out->group_size));
  }
  int64_t numbers = 1;
  for (int64_t digit = 0; digit < out->group_size; digit++) {
    if (__builtin_mul_overflow(numbers, out->radix, &numbers)) {
      return tn_invalid(call, "a group of codes does not fit in 63 bits");
    }
  }
  out->width = 64 - __builtin_clzll((uint64_t)numbers - 1);
  return TN_OK;
}

static tn_status count_words(const tn_call *call, const packing *p, int64_t codes, tn_dtype word,
                             int64_t *out_count) {
  int64_t bits = 0;
  TN_TRY(PRODUCT_OF(&bits, tn_divide_up(codes, p->group_size), p->width));
  *out_count = tn_divide_up(bits, TN_DTYPE_BITS(word));
  return TN_OK;
}

static tn_status infer_pack(const tn_call *call) {
  packing p;
  tn_dtype word = 0;
  tn_shape shape = ref_shape_of(call->inputs[0]);
  TN_TRY(ref_read_packing(call, &p));
  TN_TRY(ref_type_attr(call, "output_type", words, &word));
  TN_TRY(count_words(call, &p, shape.sizes[p.axis], word, &shape.sizes[p.axis]));
  return ref_set_output(call, 0, word, &shape);
}

static tn_status infer_unpack(const tn_call *call) {
  packing p;
  tn_shape shape = ref_shape_of(call->inputs[0]);
  TN_TRY(ref_read_packing(call, &p));
  TN_TRY(ref_check_scalar(call, 1, "count"));
  const int64_t count = tn_index_at(call->inputs[1], 0);
  int64_t needed = 0;
  TN_TRY(count_words(call, &p, tn_max(0, count), call->inputs[0]->dtype, &needed));
  if (count < 0 || needed != shape.sizes[p.axis]) {
    return tn_invalid(call, "%lld words do not hold just %lld codes",
                      (long long)shape.sizes[p.axis], (long long)count);
  }
  shape.sizes[p.axis] = count;
  return ref_set_output(call, 0, TN_UINT8, &shape);
}

// The byte that has a bit of one line. Words are little-endian, and lie `step` apart.
static uint8_t *byte_of(const tn_view *packed, int64_t start, int64_t step, int64_t bit) {
  const int64_t word_bits = TN_DTYPE_BITS(packed->dtype);
  return (uint8_t *)ref_address(packed, start + bit / word_bits * step) + bit % word_bits / 8;
}

static tn_status run_pack(const tn_call *call) {
  const tn_view *y = call->outputs[0];
  packing p;
  TN_TRY(ref_read_packing(call, &p));
  const ref_axis_lines lines = ref_lines_along(call->inputs[0], p.axis);
  ref_fill(y, 0, y->count, NULL);
  for (int64_t line = 0; line < lines.count; line++) {
    const uint8_t *codes = tn_in(call, 0, uint8_t) + ref_line_start(&lines, line, lines.length);
    const int64_t start = ref_line_start(&lines, line, y->shape[p.axis]);
    for (int64_t first = 0, bit = 0; first < lines.length; first += p.group_size) {
      uint64_t number = 0;
      for (int64_t k = tn_min(lines.length, first + p.group_size); k-- > first;) {
        number = number * (uint64_t)p.radix + codes[k * lines.step] % (uint64_t)p.radix;
      }
      for (int64_t k = 0; k < p.width; k++, bit++) {
        *byte_of(y, start, lines.step, bit) |= (uint8_t)((number >> k & 1) << bit % 8);
      }
    }
  }
  return TN_OK;
}

static uint64_t read_bits(const tn_view *packed, int64_t start, int64_t step, int64_t first,
                          int64_t count) {
  uint64_t number = 0;
  for (int64_t done = 0; done < count; done += 8 - (first + done) % 8) {
    number |= (uint64_t)(*byte_of(packed, start, step, first + done) >> (first + done) % 8) << done;
  }
  return number & ((UINT64_C(1) << count) - 1);
}

static tn_status run_unpack(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  packing p;
  TN_TRY(ref_read_packing(call, &p));
  const ref_axis_lines lines = ref_lines_along(call->outputs[0], p.axis);
  for (int64_t line = 0; line < lines.count; line++) {
    uint8_t *codes = tn_out(call, 0, uint8_t) + ref_line_start(&lines, line, lines.length);
    const int64_t start = ref_line_start(&lines, line, x->shape[p.axis]);
    for (int64_t first = 0, bit = 0; first < lines.length; first += p.group_size, bit += p.width) {
      uint64_t number = read_bits(x, start, lines.step, bit, p.width);
      for (int64_t k = first; k < tn_min(lines.length, first + p.group_size); k++) {
        codes[k * lines.step] = (uint8_t)(number % (uint64_t)p.radix);
        number /= (uint64_t)p.radix;
      }
    }
  }
  return TN_OK;
}

static tn_status infer_bit_cast(const tn_call *call) {
  const tn_dtype from = call->inputs[0]->dtype;
  tn_dtype to = tn_dtype_from_onnx(tn_attr_int(call, "to"));
  if (!ref_has_type(ref_narrow, to)) {
    TN_TRY(ref_type_attr(call, "to", ref_all, &to));
  }
  if (TN_DTYPE_BITS(to) != TN_DTYPE_BITS(from) || TN_DTYPE_LANES(to) != TN_DTYPE_LANES(from)) {
    return tn_invalid(call, "'to' names a type of %u bits, but the input has %u", TN_DTYPE_BITS(to),
                      TN_DTYPE_BITS(from));
  }
  return ref_set_output_type(call, 0, to);
}

static tn_status run_bit_cast(const tn_call *call) {
  ref_copy(call->outputs[0], 0, call->inputs[0], 0, call->outputs[0]->count);
  return TN_OK;
}

// clang-format off
#define PACKING_ATTRS \
  NO_DEFAULT("bits", TN_ATTR_INT), NO_DEFAULT("radix", TN_ATTR_INT), \
  NO_DEFAULT("group_size", TN_ATTR_INT), INT("axis", -1)

static const tn_op_def ops[] = {
    TN_OP(.name = "Pack", .infer = infer_pack, NEW_HOST_ONLY(0),
          .doc = "Packs codes of `bits` bits along the axis into words, the low bits first. Or it "
                 "packs groups of `group_size` digits of a radix, each as one number.",
          TN_INPUTS(IN("X", ref_uint8)), TN_OUTPUTS(OUT("Y")),
          TN_ATTRS(PACKING_ATTRS, INT("output_type", 2))),
    TN_OP(.name = "Unpack", .infer = infer_unpack, NEW_DECOMPOSED(TN_OP_TRAIT_UNPACKS),
          .doc = "The first `count` codes of each line that Pack wrote, as uint8. Only codes of 1, "
                 "2, 4 or 8 bits in bytes have a decomposition.",
          TN_INPUTS(IN("X", words), OTHER("count", ref_int64, TN_PORT_VALUE)),
          TN_OUTPUTS(OUT("Y")), TN_ATTRS(PACKING_ATTRS)),
    TN_OP(.name = "BitCast", .infer = infer_bit_cast, NEW_HOST_ONLY(0),
          .doc = "The same bits, as the type of the same width whose ONNX number is `to`.",
          TN_INPUTS(IN("input", ref_whole_bytes)), TN_OUTPUTS(OUT("output")),
          TN_ATTRS(HINTED_REQUIRED("to", TN_ATTR_INT, "1 to 13"))),
};
// clang-format on

static const tn_kernel_def kernels[] = {
    KERNEL("Pack", .run = run_pack),
    KERNEL("Unpack", .run = run_unpack),
    KERNEL("BitCast", .run = run_bit_cast),
};

const tn_manifest ref_packing = TN_PART(TN_OPS(ops), TN_KERNELS(kernels));
