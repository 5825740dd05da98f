#include "rdkafka/fixture.h"

#include <array>
#include <mutex>
#include <stdexcept>

#include "absl/strings/str_cat.h"

namespace inlog::test {
namespace {

std::string ValueOf(const rd_kafka_message_t& message) {
  return message.payload != nullptr ? std::string(static_cast<char*>(message.payload), message.len)
                                    : "null";
}

void OnReport(rd_kafka_t* /*handle*/, const rd_kafka_message_t* message, void* opaque) {
  static_cast<Handle*>(opaque)->reports.push_back(
      message->err != 0 ? absl::StrCat(ValueOf(*message), "!", rd_kafka_err2name(message->err))
                        : absl::StrCat(ValueOf(*message), "@", message->offset));
}

void OnRebalance(rd_kafka_t* handle, rd_kafka_resp_err_t code,
                 rd_kafka_topic_partition_list_t* list, void* opaque) {
  const bool assigns = code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
  std::string line = assigns ? "+" : "-";
  for (int i = 0; i < list->cnt; ++i)
    absl::StrAppend(&line, i == 0 ? "" : " ", list->elems[i].partition);
  if (rd_kafka_assignment_lost(handle) != 0) line += " lost";
  static_cast<Handle*>(opaque)->rebalances.push_back(line);
  if (std::string_view(rd_kafka_rebalance_protocol(handle)) != "COOPERATIVE") {
    EXPECT_EQ(rd_kafka_assign(handle, assigns ? list : nullptr), 0);
  } else {
    EXPECT_EQ(TakeCode((assigns ? rd_kafka_incremental_assign : rd_kafka_incremental_unassign)(
                  handle, list)),
              0);
  }
}

void OnError(rd_kafka_t* /*handle*/, int code, const char* /*reason*/, void* opaque) {
  static_cast<Handle*>(opaque)->errors.emplace_back(
      rd_kafka_err2name(static_cast<rd_kafka_resp_err_t>(code)));
}

void OnLog(const rd_kafka_t* handle, int /*level*/, const char* /*facility*/, const char* text) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  static_cast<Handle*>(rd_kafka_opaque(handle))->log.emplace_back(text);
}

}  // namespace

List MakeList(const std::vector<CommittedOffset>& entries) {
  List list(rd_kafka_topic_partition_list_new(0), rd_kafka_topic_partition_list_destroy);
  for (const auto& [name, offset, metadata] : entries)
    rd_kafka_topic_partition_list_add(list.get(), name.topic.c_str(), name.partition)->offset =
        offset;
  return list;
}

rd_kafka_resp_err_t TakeCode(rd_kafka_error_t* error) {
  const rd_kafka_resp_err_t code = rd_kafka_error_code(error);
  rd_kafka_error_destroy(error);
  return code;
}

Handle::Handle(rd_kafka_type_t type, const Properties& properties,
               const std::function<void(rd_kafka_conf_t*)>& configure) {
  std::array<char, 512> error{};
  std::unique_ptr<rd_kafka_conf_t, void (*)(rd_kafka_conf_t*)> conf(rd_kafka_conf_new(),
                                                                    rd_kafka_conf_destroy);
  for (const auto& [name, value] : properties) {
    if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), error.data(), error.size()) !=
        RD_KAFKA_CONF_OK)
      throw std::runtime_error(error.data());
  }
  rd_kafka_conf_set_opaque(conf.get(), this);
  rd_kafka_conf_set_dr_msg_cb(conf.get(), OnReport);
  rd_kafka_conf_set_rebalance_cb(conf.get(), OnRebalance);
  rd_kafka_conf_set_error_cb(conf.get(), OnError);
  rd_kafka_conf_set_log_cb(conf.get(), OnLog);
  if (configure) configure(conf.get());
  handle_ = rd_kafka_new(type, conf.get(), error.data(), error.size());
  if (handle_ == nullptr) throw std::runtime_error(error.data());
  std::ignore = conf.release();
  if (type == RD_KAFKA_CONSUMER) rd_kafka_poll_set_consumer(handle_);
}

rd_kafka_resp_err_t Handle::Produce(const std::string& topic, const std::string& value,
                                    int32_t partition, const char* key) {
  return rd_kafka_producev(handle_, RD_KAFKA_VTYPE_TOPIC, topic.c_str(), RD_KAFKA_VTYPE_PARTITION,
                           partition, RD_KAFKA_VTYPE_KEY, key, key != nullptr ? strlen(key) : 0,
                           RD_KAFKA_VTYPE_VALUE, value.data(), value.size(),
                           RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY, RD_KAFKA_VTYPE_END);
}

void Handle::Subscribe(const Strings& topics) {
  const List list = MakeList({});
  for (const std::string& topic : topics)
    rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), -1);
  EXPECT_EQ(rd_kafka_subscribe(handle_, list.get()), 0);
}

MessagePointer Handle::Poll(int timeout_ms) {
  return {rd_kafka_consumer_poll(handle_, timeout_ms), rd_kafka_message_destroy};
}

Strings Handle::Drain(size_t limit, int timeout_ms) {
  Strings values;
  while (values.size() < limit) {
    const MessagePointer message = Poll(timeout_ms);
    if (message == nullptr) break;
    values.push_back(message->err != 0 ? absl::StrCat("!", rd_kafka_err2name(message->err))
                                       : ValueOf(*message));
  }
  return values;
}

Offset Handle::Committed(const TopicPartition& partition) {
  const List list = MakeList({{partition}});
  EXPECT_EQ(rd_kafka_committed(handle_, list.get(), 30'000), 0);
  return list->elems->offset;
}

std::unique_ptr<Handle> RdkafkaTest::NewProducer(Properties properties) {
  properties.insert({"bootstrap.servers", address_.text()});
  return std::make_unique<Handle>(RD_KAFKA_PRODUCER, properties);
}

std::unique_ptr<Handle> RdkafkaTest::NewConsumer(
    Properties properties, const std::function<void(rd_kafka_conf_t*)>& configure) {
  properties.insert({{"bootstrap.servers", address_.text()},
                     {"group.id", "g"},
                     {"auto.offset.reset", "earliest"}});
  return std::make_unique<Handle>(RD_KAFKA_CONSUMER, properties, configure);
}

void RdkafkaTest::Append(const TopicPartition& partition, const Strings& values) {
  Must(admin().CreateTopicIfAbsent({.name = partition.topic, .partitions = 4}));
  const std::unique_ptr<Producer> producer = Must(sim_.engine().NewProducer());
  for (const std::string& value : values)
    Must(producer->Append(
        {.topic = partition.topic, .partition = partition.partition, .value = value}));
}

Strings RdkafkaTest::Stored(const TopicPartition& partition) {
  const std::unique_ptr<Consumer> consumer = Must(sim_.engine().NewConsumer());
  const Records records = Must(consumer->Read(partition, Must(consumer->Offsets(partition))));
  Strings values;
  for (const RecordView& record : records) values.emplace_back(record.value.value_or("null"));
  return values;
}

}  // namespace inlog::test
