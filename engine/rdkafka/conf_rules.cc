#include "rdkafka/conf_rules.h"

namespace inlog::internal::rdkafka {
namespace {

absl::Status Require(bool holds, std::string_view otherwise) {
  return holds ? absl::OkStatus() : MakeError(Reason::kInvalidSetting, otherwise);
}

absl::Status CheckAssignors(const SettingValues& values) {
  const std::vector<std::string> names = SplitList(values.String("partition.assignment.strategy"));
  for (const std::string& name : names) {
    INLOG_RETURN_IF_ERROR(
        Require(name == "range" || name == "roundrobin" || name == "cooperative-sticky",
                Formatted("partition.assignment.strategy has the unknown strategy \"%s\"", name)));
    INLOG_RETURN_IF_ERROR(
        Require((name == "cooperative-sticky") == (names.front() == "cooperative-sticky"),
                "partition.assignment.strategy must not mix eager and cooperative strategies"));
  }
  return absl::OkStatus();
}

absl::Status FinishProducer(SettingValues& values) {
  if (!values.String("transactional.id").empty()) {
    INLOG_RETURN_IF_ERROR(
        Require(!values.IsSet("enable.idempotence") || values.Boolean("enable.idempotence"),
                "`transactional.id` requires `enable.idempotence=true`"));
    INLOG_RETURN_IF_ERROR(values.Set("enable.idempotence", "true"));
  }
  if (!values.Boolean("enable.idempotence")) {
    return Require(!values.Boolean("enable.gapless.guarantee"),
                   "`enable.gapless.guarantee` requires `enable.idempotence=true`");
  }
  INLOG_RETURN_IF_ERROR(
      Require(!values.IsSet("max.in.flight") || values.Integer("max.in.flight") <= 5,
              "`max.in.flight` must be at most 5 with `enable.idempotence=true`"));
  return Require(values.Integer("retries") > 0,
                 "`retries` must be at least 1 with `enable.idempotence=true`");
}

}  // namespace

absl::Status FinishConf(rd_kafka_type_t type, Conf& conf) {
  SettingValues& values = conf.values;
  INLOG_RETURN_IF_ERROR(Require(values.Integer("test.mock.num.brokers") == 0,
                                "inlog's librdkafka has no mock cluster: remove "
                                "test.mock.num.brokers, and use an inlog:/// address"));
  INLOG_RETURN_IF_ERROR(CheckAssignors(values));
  if (type == RD_KAFKA_PRODUCER) {
    INLOG_RETURN_IF_ERROR(FinishProducer(values));
  } else if (values.String("group.protocol") == "classic") {
    INLOG_RETURN_IF_ERROR(
        Require(values.Integer("max.poll.interval.ms") >= values.Integer("session.timeout.ms"),
                "`max.poll.interval.ms` must be at least `session.timeout.ms`"));
  }
  return FinishTopicConf(type, conf, conf.EnsureDefaultTopic());
}

absl::Status FinishTopicConf(rd_kafka_type_t type, const Conf& conf, TopicConf& topic) {
  if (type != RD_KAFKA_PRODUCER) return absl::OkStatus();
  const SettingValues& global = conf.values;
  SettingValues& values = topic.values;
  if (global.Boolean("enable.idempotence")) {
    INLOG_RETURN_IF_ERROR(Require(values.Integer("acks") == -1,
                                  "`acks` must be `all` with `enable.idempotence=true`"));
    INLOG_RETURN_IF_ERROR(
        Require(values.String("queuing.strategy") == "fifo",
                "`queuing.strategy` must be `fifo` with `enable.idempotence=true`"));
  }
  if (!global.String("transactional.id").empty()) {
    if (!values.IsSet("message.timeout.ms")) {
      INLOG_RETURN_IF_ERROR(
          values.Set("message.timeout.ms", global.String("transaction.timeout.ms").c_str()));
    }
    INLOG_RETURN_IF_ERROR(
        Require(values.Integer("message.timeout.ms") <= global.Integer("transaction.timeout.ms"),
                "`message.timeout.ms` must be at most `transaction.timeout.ms`"));
  }
  const absl::Duration timeout = values.Milliseconds("message.timeout.ms");
  return Require(!global.IsSet("linger.ms") || timeout == absl::ZeroDuration() ||
                     timeout > global.Milliseconds("linger.ms"),
                 "`message.timeout.ms` must be greater than `linger.ms`");
}

}  // namespace inlog::internal::rdkafka
