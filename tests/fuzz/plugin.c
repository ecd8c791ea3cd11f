// A small plugin with flags of each type. The flags target loads it, and it seeds the ELF target.
#include <tenon/plugin.h>

static const tn_flag_def flags[] = {
    TN_FLAG(.type = TN_FLAG_BOOL, .name = "knobs.switch", .value = "off"),
    TN_FLAG(.type = TN_FLAG_INT, .name = "knobs.level", .value = "1", .min = -4, .max = 100),
    TN_FLAG(.type = TN_FLAG_INT, .name = "knobs.number", .value = "0"),
    TN_FLAG(.type = TN_FLAG_STRING, .name = "knobs.text", .value = "plain"),
};

static tn_status start(tn_backend_start_call *call) {
  int64_t values[TN_COUNT(flags)];
  TN_TRY(call->host->detect_flag(call->host, "knobs.level", "7"));
  for (uint32_t i = 0; i < TN_COUNT(flags); i++) {
    TN_TRY(tn_flag_int(call->host, flags[i].name, &values[i]));
  }
  const int is_sound =
      (values[0] == 0 || values[0] == 1) && values[1] >= flags[1].min && values[1] <= flags[1].max;
  return is_sound ? TN_OK : tn_fail(call, TN_FAILED, "a flag is outside its range");
}

static const tn_backend_def backends[] = {TN_BACKEND(.name = "knobs", .start = start)};

TN_PLUGIN("knobs", "1.0", TN_BACKENDS(backends), TN_FLAGS(flags))
