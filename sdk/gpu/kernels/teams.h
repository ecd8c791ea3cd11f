// Joins the values of a team of work-items: with sub-groups in a module that has them, and
// otherwise in a tree through local memory.

#if defined(GPU_SUB_GROUPS) && defined(cl_khr_subgroups)
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif

// A work-item's number in its group. Each sub-group is a run of these, which local ids need not be.
INLINE uint own_id(void) {
#ifdef GPU_SUB_GROUPS
  return get_sub_group_id() * get_max_sub_group_size() + get_sub_group_local_id();
#else
  return get_local_id(0);
#endif
}

INLINE float join(uint op, float a, float b) {
  if (op == GPU_MAX || op == GPU_MIN) {
    return op == GPU_MAX ? larger(a, b) : smaller(a, b);
  }
  return op == GPU_MUL ? a * b : a + b;
}

#ifdef GPU_SUB_GROUPS
// The built-in maximum drops a NaN, so the sum brings it back.
INLINE float join_sub_group(uint op, float value) {
  const float sign = op == GPU_MIN ? -1 : 1;
  const float sum = sub_group_reduce_add(op == GPU_ADD || isnan(value) ? value : 0);
  const float peak = sub_group_reduce_max(sign * value);
  return op == GPU_ADD || isnan(sum) ? sum : sign * peak;
}
#endif

// A team has a power of two of `lanes`, whose numbers lie `gap` apart. The whole work-group calls
// this, and every lane gets its team's result. `op` is GPU_ADD, GPU_MUL, GPU_MIN or GPU_MAX.
INLINE float join_lanes(uint op, float value, uint lane, uint lanes, uint gap,
                        local float *shared) {
  const uint id = own_id();
  uint joined = 1; // neighbouring lanes, which hold one value by now
#ifdef GPU_SUB_GROUPS
  const float in_sub_group = join_sub_group(op, value);
  if (gap == 1 && lanes % get_max_sub_group_size() == 0 && op != GPU_MUL) {
    joined = get_max_sub_group_size();
    value = in_sub_group;
  }
#endif
  shared[id] = value;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint reach = lanes / 2; reach >= joined; reach /= 2) {
    if (lane < reach) {
      shared[id] = join(op, shared[id], shared[id + reach * gap]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  const float result = shared[id - lane * gap];
  barrier(CLK_LOCAL_MEM_FENCE);
  return result;
}

// The same for a team that is the whole work-group.
INLINE float join_group(uint op, float value, local float *shared) {
  return join_lanes(op, value, own_id(), get_local_size(0), 1, shared);
}
