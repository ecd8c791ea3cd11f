// Ops along an axis: Reduce, ArgMax, Softmax and the normalisations. A team of work-items strides
// along each row, and joins its results.
#include "common.h"

#include "teams.h"

typedef struct team {
  uint row;
  uint lane;
  uint lanes;
  uint gap;    // between the numbers of neighbouring lanes
  uint length; // of the row; 0 for a spare team, which only keeps the others company at barriers
  bool leads;  // this work-item writes the row's result
  int3 first;
} team;

INLINE team find_team(const gpu_rows_params *p) {
  const uint id = own_id();
  const uint teams = get_local_size(0) >> p->lane_bits;
  team found;
  found.lanes = 1U << p->lane_bits;
  found.gap = p->rows_adjacent ? teams : 1;
  found.lane = p->rows_adjacent ? id / teams : id & (found.lanes - 1);
  found.row = get_group_id(0) * teams + (p->rows_adjacent ? id & (teams - 1) : id >> p->lane_bits);
  const bool working = found.row >> p->part_bits < p->rows.count;
  found.length = working ? p->along.count : 0;
  found.leads = working && found.lane == 0;
  found.first = locate(&p->rows, working ? found.row >> p->part_bits : 0);
  return found;
}

#define ALONG_ROW(i, own) for (uint i = own.lane; i < own.length; i += own.lanes)

INLINE int3 element(const gpu_rows_params *p, team own, uint index) {
  return own.first + locate(&p->along, index);
}

INLINE float neutral(uint op) {
  if (op == GPU_MAX || op == GPU_MIN) {
    return op == GPU_MAX ? -INFINITY : INFINITY;
  }
  return op == GPU_MUL ? 1 : 0;
}

INLINE float join_team(uint op, float value, team own, local float *shared) {
  return join_lanes(op, value, own.lane, own.lanes, own.gap, shared);
}

// Reads `x`, or else the `earlier` pass's partial results. Writes `partial` ones, or else `y`.
kernel void reduce(gpu_rows_params p, BUFFER(const stored, x), BUFFER(const float, earlier),
                   BUFFER(float, partial), BUFFER(stored, y)) {
  local float shared[GPU_MAX_GROUP];
  SEEK(x), SEEK(earlier), SEEK(partial), SEEK(y);
  const team own = find_team(&p);
  const uint part = own.row & ((1U << p.part_bits) - 1);
  const bool adds = p.op != GPU_MAX && p.op != GPU_MIN && p.op != GPU_MUL;
  float total = neutral(p.op);
  float lost = 0;
  for (uint i = part * own.lanes + own.lane; i < own.length; i += own.lanes << p.part_bits) {
    const int at = element(&p, own, i).x;
    const float value = earlier ? earlier[at] : load(x, at);
    if (adds) {
      add_term(&total, &lost, p.op == GPU_L2 && !earlier ? value * value : value);
    } else {
      total = join(p.op, total, value);
    }
  }
  total = join_team(adds ? GPU_ADD : p.op, total, own, shared);
  if (own.leads && partial) {
    partial[own.row] = total;
  } else if (own.leads) {
    const float result = p.op == GPU_L2 ? sqrt(total) : total;
    store(y, own.row, p.op == GPU_MEAN ? total / p.full_length : result);
  }
}

// Finds the extreme value, and then the first or the last place that has it. A NaN is extreme.
kernel void find_extreme(gpu_rows_params p, BUFFER(const stored, x), BUFFER(long, y)) {
  local float shared[GPU_MAX_GROUP];
  local uint ranks[GPU_MAX_GROUP];
  SEEK(x), SEEK(y);
  const team own = find_team(&p);
  float extreme = neutral(p.op);
  ALONG_ROW(i, own) {
    extreme = join(p.op, extreme, load(x, element(&p, own, i).x));
  }
  extreme = join_team(p.op, extreme, own, shared);
  uint rank = UINT_MAX;
  ALONG_ROW(i, own) {
    const float value = load(x, element(&p, own, i).x);
    if (value == extreme || isnan(value)) {
      rank = min(rank, p.prefer_last ? own.length - 1 - i : i);
    }
  }
  const uint id = own_id();
  ranks[id] = rank;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint reach = own.lanes / 2; reach > 0; reach /= 2) {
    if (own.lane < reach) {
      ranks[id] = min(ranks[id], ranks[id + reach * own.gap]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (own.leads) {
    y[own.row] = p.prefer_last ? own.length - 1 - ranks[id] : ranks[id];
  }
}

// The operands are x and y.
kernel void softmax(gpu_rows_params p, BUFFER(const stored, x), BUFFER(stored, y)) {
  local float shared[GPU_MAX_GROUP];
  SEEK(x), SEEK(y);
  const team own = find_team(&p);
  float peak = -INFINITY;
  ALONG_ROW(i, own) {
    peak = larger(peak, load(x, element(&p, own, i).x));
  }
  peak = join_team(GPU_MAX, peak, own, shared);
  float sum = 0;
  float lost = 0;
  ALONG_ROW(i, own) {
    add_term(&sum, &lost, exp(load(x, element(&p, own, i).x) - peak));
  }
  sum = join_team(GPU_ADD, sum, own, shared);
  const float log_sum = log(sum);
  ALONG_ROW(i, own) {
    const int3 at = element(&p, own, i);
    const float shifted = load(x, at.x) - peak;
    store(y, at.y, p.op == GPU_SOFTMAX ? exp(shifted) / sum : shifted - log_sum);
  }
}

// The operands are x, which is dense, scale and bias. The bias and the statistics may be null.
// The second pass also measures the first one's rounding error, which matters where the mean is far
// larger than the spread.
kernel void standardize(gpu_rows_params p, BUFFER(const stored, x), BUFFER(const stored, scale),
                        BUFFER(const stored, bias), BUFFER(stored, y), BUFFER(float, means),
                        BUFFER(float, inverse_deviations)) {
  local float shared[GPU_MAX_GROUP];
  SEEK(x), SEEK(scale), SEEK(bias), SEEK(y), SEEK(means), SEEK(inverse_deviations);
  const team own = find_team(&p);
  const float length = p.along.count;
  float sum = 0;
  float lost = 0;
  ALONG_ROW(i, own) {
    add_term(&sum, &lost, load(x, element(&p, own, i).x));
  }
  const float mean = join_team(GPU_ADD, sum, own, shared) / length;
  float error = 0;
  float squares = 0;
  lost = 0;
  ALONG_ROW(i, own) {
    const float centred = load(x, element(&p, own, i).x) - mean;
    error += centred;
    add_term(&squares, &lost, centred * centred);
  }
  error = join_team(GPU_ADD, error, own, shared) / length;
  squares = join_team(GPU_ADD, squares, own, shared) / length;
  const float inverse = 1 / sqrt(larger(squares - error * error, 0) + p.epsilon);
  ALONG_ROW(i, own) {
    const int3 at = element(&p, own, i);
    const float scaled = (load(x, at.x) - mean - error) * inverse * load(scale, at.y);
    store(y, at.x, bias ? scaled + load(bias, at.z) : scaled);
  }
  if (own.leads && means) {
    means[own.row] = mean + error;
  }
  if (own.leads && inverse_deviations) {
    inverse_deviations[own.row] = inverse;
  }
}

// The operands are x, which is dense, and scale.
kernel void normalize_rms(gpu_rows_params p, BUFFER(const stored, x), BUFFER(const stored, scale),
                          BUFFER(stored, y)) {
  local float shared[GPU_MAX_GROUP];
  SEEK(x), SEEK(scale), SEEK(y);
  const team own = find_team(&p);
  float squares = 0;
  float lost = 0;
  ALONG_ROW(i, own) {
    const float value = load(x, element(&p, own, i).x);
    add_term(&squares, &lost, value * value);
  }
  const float root = sqrt(join_team(GPU_ADD, squares, own, shared) / p.along.count + p.epsilon);
  ALONG_ROW(i, own) {
    const int3 at = element(&p, own, i);
    store(y, at.x, load(x, at.x) / root * load(scale, at.y));
  }
}
