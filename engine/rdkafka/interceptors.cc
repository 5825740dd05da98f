#include "rdkafka/interceptors.h"

#include <dlfcn.h>

#include <array>

#include "absl/strings/str_split.h"
#include "rdkafka/client.h"

namespace inlog::internal::rdkafka {

absl::Status LoadPlugins(rd_kafka_conf_t* conf, const std::string& paths) {
  for (const absl::string_view item : absl::StrSplit(paths, ';', absl::SkipEmpty())) {
    const std::string path(item);
    const auto failed = [&](std::string_view why) {
      return MakeError(Reason::kInvalidSetting,
                       Formatted("cannot load the plugin %s: %s", path, std::string(why)));
    };
    // A plugin is never unloaded, because copies of the configuration may still call it.
    void* library = dlopen(path.c_str(), RTLD_NOW);
    if (library == nullptr && !path.ends_with(".so"))
      library = dlopen((path + ".so").c_str(), RTLD_NOW);
    void* const start = library != nullptr ? dlsym(library, "conf_init") : nullptr;
    if (start == nullptr) return failed(Text(dlerror()));
    void* opaque = nullptr;
    std::array<char, 512> error{};
    auto* const init = reinterpret_cast<rd_kafka_plugin_f_conf_init_t*>(start);
    if (init(conf, &opaque, error.data(), error.size()) != kNoError) return failed(error.data());
  }
  return absl::OkStatus();
}

#define INLOG_ADD_TO_CONF(kind, list)                                                   \
  Code rd_kafka_conf_interceptor_add_##kind(rd_kafka_conf_t* conf, const char* ic_name, \
                                            rd_kafka_interceptor_f_##kind##_t* kind,    \
                                            void* ic_opaque) {                          \
    return Conf::Of(conf).interceptors.list.Add(ic_name, kind, ic_opaque);              \
  }
#define INLOG_ADD_TO_CLIENT(kind)                                                                  \
  Code rd_kafka_interceptor_add_##kind(rd_kafka_t* rk, const char* ic_name,                        \
                                       rd_kafka_interceptor_f_##kind##_t* kind, void* ic_opaque) { \
    return Client::Of(rk).interceptors.kind.Add(ic_name, kind, ic_opaque);                         \
  }
// These intercept the network, so they are accepted and never called.
#define INLOG_ADD_UNUSED(kind)                                                      \
  Code rd_kafka_interceptor_add_##kind(rd_kafka_t*, const char*,                    \
                                       rd_kafka_interceptor_f_##kind##_t*, void*) { \
    return kNoError;                                                                \
  }

extern "C" {

INLOG_ADD_TO_CONF(on_conf_set, on_set)
INLOG_ADD_TO_CONF(on_conf_dup, on_dup)
INLOG_ADD_TO_CONF(on_conf_destroy, on_destroy)
INLOG_ADD_TO_CONF(on_new, on_new)
INLOG_ADD_TO_CLIENT(on_destroy)
INLOG_ADD_TO_CLIENT(on_send)
INLOG_ADD_TO_CLIENT(on_acknowledgement)
INLOG_ADD_TO_CLIENT(on_consume)
INLOG_ADD_TO_CLIENT(on_commit)
INLOG_ADD_TO_CLIENT(on_thread_start)
INLOG_ADD_TO_CLIENT(on_thread_exit)
INLOG_ADD_UNUSED(on_request_sent)
INLOG_ADD_UNUSED(on_response_received)
INLOG_ADD_UNUSED(on_broker_state_change)

}  // extern "C"
}  // namespace inlog::internal::rdkafka
