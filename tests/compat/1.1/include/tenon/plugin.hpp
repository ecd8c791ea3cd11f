// The header for a plugin in C++11 or later. An exception must never reach the host, so everything
// here turns one into a status and a message. The helpers of <tenon/plugin.h> work as they do in C.
#ifndef TENON_PLUGIN_HPP
#define TENON_PLUGIN_HPP

#include <atomic>
#include <exception>
#include <new>
#include <stdexcept>
#include <string>
#include <tenon/plugin.h>

namespace tenon {

// Becomes its own status. std::bad_alloc becomes TN_OUT_OF_MEMORY, and all else TN_FAILED.
class error : public std::runtime_error {
public:
  error(tn_status status, const std::string &message)
      : std::runtime_error(message), status_(status) {}

  tn_status status() const noexcept {
    return status_;
  }

private:
  tn_status status_;
};

// Thrown while preparing, it has the next kernel asked.
class declined : public error {
public:
  explicit declined(const std::string &reason) : error(TN_DECLINED, reason) {}
};

// Throws if a function of the host's, or a C helper, has failed.
inline void check(const tn_host *host, tn_status status) {
  if (status != TN_OK) {
    throw error(status, host->last_error(host));
  }
}

// Runs `body`, for any callback to return the result: return tenon::guard(call->host, [&] {...});
template <class Body> tn_status guard(const tn_host *host, Body body) noexcept {
  try {
    body();
    return TN_OK;
  } catch (const error &failure) {
    const tn_status status = failure.status();
    return host->fail(host, status == TN_OK ? tn_status(TN_FAILED) : status, failure.what());
  } catch (const std::bad_alloc &) {
    return host->fail(host, TN_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception &failure) {
    return host->fail(host, TN_FAILED, failure.what());
  } catch (...) {
    return host->fail(host, TN_FAILED, "it threw something that is not a std::exception");
  }
}

// tn_parallel_for, with body(begin, end). Once all have ended, it throws the first exception of
// any.
template <class Body>
void parallel_for(const tn_call &call, int64_t count, int64_t grain, Body body) {
  struct job {
    Body &work;
    std::atomic<bool> failed;
    std::exception_ptr failure;

    static void run(void *data, int64_t begin, int64_t end, uint32_t) noexcept {
      job &self = *static_cast<job *>(data);
      try {
        self.work(begin, end);
      } catch (...) {
        if (!self.failed.exchange(true)) {
          self.failure = std::current_exception();
        }
      }
    }
  } shared{body, {false}, nullptr};
  tn_parallel_for(&call, count, grain, job::run, &shared);
  if (shared.failure) {
    std::rethrow_exception(shared.failure);
  }
}

// A struct of the ABI with its size set, and all else zero.
template <class Struct> Struct sized() noexcept {
  Struct value = Struct();
  value.size = sizeof value;
  return value;
}

// A kernel from a class: Kernel(tn_call &) prepares, `void run(const tn_call &) const` runs, and
// the destructor destroys. `types` is ended by 0, and must outlive the result.
template <class Kernel>
tn_kernel_def kernel(const char *op, const char *backend, const tn_dtype *types = nullptr,
                     int32_t priority = 0) noexcept {
  tn_kernel_def def = sized<tn_kernel_def>();
  def.op = op;
  def.backend = backend;
  def.types = types;
  def.priority = priority;
  def.prepare = [](tn_call *call) {
    return guard(call->host, [call] { call->state = new Kernel(*call); });
  };
  def.run = [](const tn_call *call) {
    return guard(call->host, [call] { static_cast<const Kernel *>(call->state)->run(*call); });
  };
  def.destroy = [](const tn_call *call) { delete static_cast<Kernel *>(call->state); };
  return def;
}

} // namespace tenon

// Writes the note and the entry. `describe` is a function void(tn_manifest &) that is called once,
// to fill in the manifest's lists from static arrays.
#define TN_CXX_PLUGIN(plugin_name, plugin_version, describe)                                       \
  TN_NOTE(plugin_name, plugin_version)                                                             \
  static tn_manifest tni_make_manifest() {                                                         \
    tn_manifest manifest = tenon::sized<tn_manifest>();                                            \
    manifest.name = (plugin_name);                                                                 \
    manifest.version = (plugin_version);                                                           \
    (describe)(manifest);                                                                          \
    return manifest;                                                                               \
  }                                                                                                \
  TN_ENTRY;                                                                                        \
  TN_ENTRY {                                                                                       \
    const tn_manifest *result = nullptr;                                                           \
    tenon::guard(host, [&result] {                                                                 \
      static const tn_manifest manifest = tni_make_manifest();                                     \
      result = &manifest;                                                                          \
    });                                                                                            \
    return tni_host_suffices(host, TN_NEEDS_ABI) ? result : nullptr;                               \
  }

#endif
