// Reads Einsum's equation.
#include "equation.h"

// A term as it is written.
typedef struct spelling {
  term letters;
  int ellipsis; // how many letters come before it, or -1
} spelling;

static int label_of(char letter) {
  if (letter >= 'A' && letter <= 'Z') {
    return letter - 'A';
  }
  return letter >= 'a' && letter <= 'z' ? letter - 'a' + 26 : -1;
}

// Stops at whatever is no part of a term.
static tn_status read_term(const tn_call *call, const char **text, spelling *out) {
  *out = (spelling){.ellipsis = -1};
  for (;; ++*text) {
    if (label_of(**text) >= 0) {
      if (out->letters.rank == TN_MAX_RANK) {
        return tn_invalid(call, "a term of the equation has over %d axes", TN_MAX_RANK);
      }
      out->letters.labels[out->letters.rank++] = (uint8_t)label_of(**text);
    } else if (out->ellipsis < 0 && strncmp(*text, "...", 3) == 0) {
      out->ellipsis = (int)out->letters.rank;
      *text += 2;
    } else if (**text != ' ') {
      return TN_OK;
    }
  }
}

// The axes of an ellipsis take the last labels, so that they line up as in broadcasting.
static term spelled_out(const spelling *written, uint32_t hidden) {
  const uint32_t before = written->ellipsis < 0 ? 0 : (uint32_t)written->ellipsis;
  term t = {written->letters.rank + hidden, {0}};
  for (uint32_t axis = 0; axis < t.rank; axis++) {
    if (axis >= before && axis < before + hidden) {
      t.labels[axis] = (uint8_t)(LABELS - hidden + axis - before);
    } else {
      t.labels[axis] = written->letters.labels[axis < before ? axis : axis - hidden];
    }
  }
  return t;
}

// `uses` counts the axes of each label so far.
static tn_status read_operand(const tn_call *call, const char **text, uint32_t index, equation *e,
                              uint32_t *uses) {
  const tn_view *x = call->inputs[index];
  spelling written;
  TN_TRY(read_term(call, text, &written));
  if (written.letters.rank > x->rank || (written.ellipsis < 0 && written.letters.rank < x->rank)) {
    return tn_invalid(call, "term %u of the equation does not suit an input of rank %u", index,
                      x->rank);
  }
  const term *t = &e->inputs[index];
  e->inputs[index] = spelled_out(&written, x->rank - written.letters.rank);
  for (uint32_t axis = 0; axis < t->rank; axis++) {
    int64_t *size = &e->sizes[t->labels[axis]];
    *size = uses[t->labels[axis]]++ == 0 || *size == 1 ? x->shape[axis] : *size;
    if ((x->shape[axis] != *size && x->shape[axis] != 1) ||
        x->shape[axis] != x->shape[term_find(t, t->labels[axis], 0)]) {
      return tn_invalid(call, "axis %u of input %u differs from another of its label", axis, index);
    }
  }
  return TN_OK;
}

// Without an arrow: the ellipsis, and then the letters that occur once, in their order.
static tn_status imply_output(const tn_call *call, const uint32_t *uses, spelling *out) {
  *out = (spelling){.ellipsis = 0};
  for (int label = 0; label < LETTERS; label++) {
    if (uses[label] != 1) {
      continue;
    }
    if (out->letters.rank == TN_MAX_RANK) {
      return tn_invalid(call, "the result's rank would be over %d", TN_MAX_RANK);
    }
    out->letters.labels[out->letters.rank++] = (uint8_t)label;
  }
  return TN_OK;
}

static tn_status set_output(const tn_call *call, const spelling *written, const uint32_t *uses,
                            equation *e) {
  uint32_t hidden = 0;
  for (int label = LETTERS; label < LABELS; label++) {
    hidden += written->ellipsis >= 0 && uses[label] > 0;
  }
  if (written->letters.rank + hidden > TN_MAX_RANK) {
    return tn_invalid(call, "the result's rank would be over %d", TN_MAX_RANK);
  }
  e->output = spelled_out(written, hidden);
  for (uint32_t axis = 0; axis < e->output.rank; axis++) {
    const uint8_t label = e->output.labels[axis];
    if (uses[label] == 0 || term_find(&e->output, label, 0) != axis) {
      return tn_invalid(call, "a letter of the equation's result is repeated, or is in no input");
    }
  }
  return TN_OK;
}

tn_status equation_read(const tn_call *call, equation *out) {
  const char *text = tn_attr_string(call, "equation");
  uint32_t uses[LABELS] = {0};
  memset(out, 0, sizeof *out);
  if (call->input_count > MOST_OPERANDS) {
    return tn_fail(call, TN_UNSUPPORTED, "it has over %d inputs", MOST_OPERANDS);
  }
  for (uint32_t i = 0; i < call->input_count; i++) {
    if (i > 0 && *text++ != ',') {
      return tn_invalid(call, "the equation is damaged, or has fewer terms than there are inputs");
    }
    TN_TRY(read_operand(call, &text, i, out, uses));
  }
  spelling result;
  if (strncmp(text, "->", 2) == 0) {
    text += 2;
    TN_TRY(read_term(call, &text, &result));
  } else {
    TN_TRY(imply_output(call, uses, &result));
  }
  if (*text) {
    return tn_invalid(call, "the equation has too many terms, or is damaged, at '%.20s'", text);
  }
  return set_output(call, &result, uses, out);
}
