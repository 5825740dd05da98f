#include "rdkafka/log.h"

#include "absl/strings/escaping.h"
#include "absl/time/clock.h"
#include "rdkafka/client.h"

namespace inlog::internal::rdkafka {
namespace {

class LogEvent final : public Event {
 public:
  LogEvent(Client& owner, int line_level, const char* line_facility)
      : Event(owner, RD_KAFKA_EVENT_LOG, "Log"), level(line_level), facility(line_facility) {}

  bool Serve() override {
    if (const LogCallback callback = client.log().callback)
      callback(client.handle(), level, facility, text.c_str());
    return true;
  }

  const int level;
  const char* const facility;
};

// A line can quote names and addresses, which must not control the terminal.
std::string WithoutControlCharacters(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char byte) { return byte < 0x20 || byte == 0x7f; }, '?');
  return text;
}

}  // namespace

Log::Log(Client& client, const Conf& conf)
    : callback(conf.callbacks.log),
      level_max(conf.values.String("debug").empty()
                    ? static_cast<int>(conf.values.Integer("log_level"))
                    : LOG_DEBUG),
      queue(conf.values.Boolean("log.queue") ? std::make_shared<Queue>("a log line") : nullptr),
      client_(client) {}

void Log::Write(int level, const char* facility, const std::string& text) {
  if (level > level_max) return;
  auto line = std::make_unique<LogEvent>(client_, level, facility);
  line->text = WithoutControlCharacters(text);
  if (queue != nullptr) return queue->Push(std::move(line));
  line->Serve();
}

extern "C" {

void rd_kafka_log_print(const rd_kafka_t* rk, int level, const char* fac, const char* buf) {
  const int64_t now_ms = absl::ToUnixMillis(absl::Now());
  absl::FPrintF(stderr, "%%%d|%d.%03d|%s|%s| %s\n", level, now_ms / 1000, now_ms % 1000, fac,
                rk != nullptr ? rd_kafka_name(rk) : "", buf);
}
void rd_kafka_log_syslog(const rd_kafka_t* rk, int level, const char* fac, const char* buf) {
  syslog(level, "%s: %s: %s", fac, rk != nullptr ? rd_kafka_name(rk) : "", buf);
}
void rd_kafka_set_logger(rd_kafka_t* rk, LogCallback func) { Client::Of(rk).log().callback = func; }
void rd_kafka_set_log_level(rd_kafka_t* rk, int level) { Client::Of(rk).log().level_max = level; }

Code rd_kafka_set_log_queue(rd_kafka_t* rk, rd_kafka_queue_t* rkqu) {
  Client& client = Client::Of(rk);
  if (client.log().queue == nullptr) return RD_KAFKA_RESP_ERR__NOT_CONFIGURED;
  client.log().queue->Forward(rkqu != nullptr ? QueueHandle::Of(rkqu).queue : client.main_queue());
  return kNoError;
}

int rd_kafka_event_log(rd_kafka_event_t* rkev, const char** fac, const char** str, int* level) {
  const auto* const line = dynamic_cast<const LogEvent*>(&Event::Of(rkev));
  if (line == nullptr) return -1;
  if (fac != nullptr) *fac = line->facility;
  if (str != nullptr) *str = line->text.c_str();
  if (level != nullptr) *level = line->level;
  return 0;
}
int rd_kafka_event_debug_contexts(rd_kafka_event_t* rkev, char* dst, size_t dstsize) {
  const auto* const line = dynamic_cast<const LogEvent*>(&Event::Of(rkev));
  if (line == nullptr) return -1;
  CopyOut(line->level == LOG_DEBUG ? "generic" : "", dst, dstsize);
  return 0;
}

}  // extern "C"
}  // namespace inlog::internal::rdkafka
