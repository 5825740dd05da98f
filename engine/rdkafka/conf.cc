#include "rdkafka/conf.h"

#include <array>

namespace inlog::internal::rdkafka {
namespace {

const char* WithoutTopicPrefix(const char* name) {
  constexpr std::string_view kPrefix = "topic.";
  return Text(name).starts_with(kPrefix) ? name + kPrefix.size() : name;
}

rd_kafka_conf_res_t SetValue(SettingValues& values, const char* name, const char* value,
                             std::string& error) {
  if (!values.Knows(name)) {
    error = Formatted("there is no setting named \"%s\"", name);
    return RD_KAFKA_CONF_UNKNOWN;
  }
  const absl::Status set = values.Set(name, value);
  error = std::string(set.message());
  return set.ok() ? RD_KAFKA_CONF_OK : RD_KAFKA_CONF_INVALID;
}

rd_kafka_conf_res_t GetValue(const SettingValues& values, const char* name, char* buffer,
                             size_t* size) {
  const std::optional<std::string> value = values.Knows(name) ? values.Get(name) : std::nullopt;
  if (!value) return RD_KAFKA_CONF_UNKNOWN;
  CopyOut(*value, buffer, *size);
  *size = value->size() + 1;
  return RD_KAFKA_CONF_OK;
}

const char** DumpValues(const SettingValues& values, size_t* count) {
  const auto all = values.Dump();
  auto* const texts = new const char*[2 * all.size()];
  *count = 0;
  for (const auto& [name, value] : all) {
    texts[(*count)++] = MallocCopy(name);
    texts[(*count)++] = MallocCopy(value);
  }
  return texts;
}

}  // namespace

std::unique_ptr<Conf> Conf::Duplicate(std::span<const char*> prefixes) const {
  auto copy = std::make_unique<Conf>();
  interceptors.on_dup.Call(copy->handle(), handle(), prefixes.size(), prefixes.data());
  copy->callbacks = callbacks;
  if (default_topic != nullptr) copy->default_topic = std::make_unique<TopicConf>(*default_topic);
  const auto set = [&](const std::string& name, const char* value) {
    std::string ignored;
    if (std::ranges::none_of(prefixes,
                             [&](const char* prefix) { return name.starts_with(prefix); }))
      copy->Set(name.c_str(), value, ignored);
  };
  // The plugins come first, so that their interceptors see the other settings.
  if (const std::optional<std::string> plugins = values.Get("plugin.library.paths"))
    set("plugin.library.paths", plugins->c_str());
  for (const auto& [name, value] : values.changed()) {
    if (name != "plugin.library.paths") set(std::string(name), value.c_str());
  }
  for (const auto& [name, value] : intercepted_) set(name, value ? value->c_str() : nullptr);
  return copy;
}

rd_kafka_conf_res_t Conf::Set(const char* name, const char* value, std::string& error) {
  // A copy, because an interceptor may add another.
  for (const auto& entry : std::vector(interceptors.on_set.entries())) {
    std::array<char, 512> text{};
    const rd_kafka_conf_res_t result =
        entry.function(handle(), name, value, text.data(), text.size(), entry.opaque);
    if (result == RD_KAFKA_CONF_UNKNOWN) continue;
    error = text.data();
    if (result == RD_KAFKA_CONF_OK)
      intercepted_.emplace_back(
          name, value != nullptr ? std::optional<std::string>(value) : std::nullopt);
    return result;
  }
  if (!values.Knows(name) && FindSetting(SettingScope::kTopic, WithoutTopicPrefix(name)) != nullptr)
    return SetValue(EnsureDefaultTopic().values, WithoutTopicPrefix(name), value, error);
  if (Text(name) == "plugin.library.paths") {
    error = std::string(LoadPlugins(handle(), std::string(Text(value))).message());
    if (!error.empty()) return RD_KAFKA_CONF_INVALID;
  }
  return SetValue(values, name, value, error);
}

TopicConf& Conf::EnsureDefaultTopic() {
  if (default_topic == nullptr) default_topic = std::make_unique<TopicConf>();
  return *default_topic;
}

extern "C" {

rd_kafka_conf_t* rd_kafka_conf_new() { return (new Conf())->handle(); }
void rd_kafka_conf_destroy(rd_kafka_conf_t* conf) {
  if (conf != nullptr) delete &Conf::Of(conf);
}
rd_kafka_conf_t* rd_kafka_conf_dup(const rd_kafka_conf_t* conf) {
  return rd_kafka_conf_dup_filter(conf, 0, nullptr);
}
rd_kafka_conf_t* rd_kafka_conf_dup_filter(const rd_kafka_conf_t* conf, size_t filter_cnt,
                                          const char** filter) {
  return Conf::Of(conf).Duplicate({filter, filter_cnt}).release()->handle();
}

rd_kafka_conf_res_t rd_kafka_conf_set(rd_kafka_conf_t* conf, const char* name, const char* value,
                                      char* errstr, size_t errstr_size) {
  std::string error;
  const rd_kafka_conf_res_t result = Conf::Of(conf).Set(name, value, error);
  if (result != RD_KAFKA_CONF_OK) CopyOut(error, errstr, errstr_size);
  return result;
}
rd_kafka_conf_res_t rd_kafka_conf_get(const rd_kafka_conf_t* conf, const char* name, char* dest,
                                      size_t* dest_size) {
  const Conf& global = Conf::Of(conf);
  const bool is_global = global.values.Knows(name) || global.default_topic == nullptr;
  return GetValue(is_global ? global.values : global.default_topic->values, name, dest, dest_size);
}
const char** rd_kafka_conf_dump(rd_kafka_conf_t* conf, size_t* cntp) {
  return DumpValues(Conf::Of(conf).values, cntp);
}
void rd_kafka_conf_dump_free(const char** arr, size_t cnt) {
  for (const char* text : std::span(arr, cnt)) std::free(const_cast<char*>(text));
  delete[] arr;
}
void rd_kafka_conf_properties_show(FILE* fp) {
  for (const SettingScope scope : {SettingScope::kGlobal, SettingScope::kTopic}) {
    absl::FPrintF(fp, "## %s settings, with their defaults\n",
                  scope == SettingScope::kGlobal ? "Global" : "Topic");
    const SettingValues defaults(scope);
    for (const Setting& setting : AllSettings(scope))
      absl::FPrintF(fp, "%-48s %s\n", std::string(setting.name), defaults.String(setting.name));
  }
}

void rd_kafka_conf_set_default_topic_conf(rd_kafka_conf_t* conf, rd_kafka_topic_conf_t* tconf) {
  if (tconf != rd_kafka_conf_get_default_topic_conf(conf))
    Conf::Of(conf).default_topic.reset(tconf != nullptr ? &TopicConf::Of(tconf) : nullptr);
}
rd_kafka_topic_conf_t* rd_kafka_conf_get_default_topic_conf(rd_kafka_conf_t* conf) {
  const std::unique_ptr<TopicConf>& topic = Conf::Of(conf).default_topic;
  return topic != nullptr ? topic->handle() : nullptr;
}

rd_kafka_topic_conf_t* rd_kafka_topic_conf_new() { return (new TopicConf())->handle(); }
rd_kafka_topic_conf_t* rd_kafka_topic_conf_dup(const rd_kafka_topic_conf_t* conf) {
  return (new TopicConf(TopicConf::Of(conf)))->handle();
}
void rd_kafka_topic_conf_destroy(rd_kafka_topic_conf_t* topic_conf) {
  if (topic_conf != nullptr) delete &TopicConf::Of(topic_conf);
}
rd_kafka_conf_res_t rd_kafka_topic_conf_set(rd_kafka_topic_conf_t* conf, const char* name,
                                            const char* value, char* errstr, size_t errstr_size) {
  std::string error;
  const rd_kafka_conf_res_t result =
      SetValue(TopicConf::Of(conf).values, WithoutTopicPrefix(name), value, error);
  if (result != RD_KAFKA_CONF_OK) CopyOut(error, errstr, errstr_size);
  return result;
}
rd_kafka_conf_res_t rd_kafka_topic_conf_get(const rd_kafka_topic_conf_t* conf, const char* name,
                                            char* dest, size_t* dest_size) {
  return GetValue(TopicConf::Of(conf).values, name, dest, dest_size);
}
const char** rd_kafka_topic_conf_dump(rd_kafka_topic_conf_t* conf, size_t* cntp) {
  return DumpValues(conf != nullptr ? TopicConf::Of(conf).values : TopicConf().values, cntp);
}

}  // extern "C"
}  // namespace inlog::internal::rdkafka
