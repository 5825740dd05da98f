#include "mailer.h"

#include <librdkafka/rdkafka.h>

#include <array>
#include <stdexcept>

namespace {

rd_kafka_t* Subscribe(std::map<std::string, std::string> settings) {
  settings.insert({{"group.id", "mailer"}, {"auto.offset.reset", "earliest"}});
  std::array<char, 512> error{};
  rd_kafka_conf_t* const conf = rd_kafka_conf_new();
  for (const auto& [name, value] : settings) {
    if (rd_kafka_conf_set(conf, name.c_str(), value.c_str(), error.data(), error.size()) !=
        RD_KAFKA_CONF_OK)
      throw std::runtime_error(error.data());
  }
  rd_kafka_t* const consumer = rd_kafka_new(RD_KAFKA_CONSUMER, conf, error.data(), error.size());
  if (consumer == nullptr) throw std::runtime_error(error.data());
  rd_kafka_topic_partition_list_t* const topics = rd_kafka_topic_partition_list_new(1);
  rd_kafka_topic_partition_list_add(topics, "orders", RD_KAFKA_PARTITION_UA);
  rd_kafka_subscribe(consumer, topics);
  rd_kafka_topic_partition_list_destroy(topics);
  return consumer;
}

}  // namespace

void RunMailer(const std::map<std::string, std::string>& settings, const SendMails& send,
               const std::function<bool()>& keep_running) {
  rd_kafka_t* const consumer = Subscribe(settings);
  std::vector<std::string> orders;
  while (keep_running() &&
         rd_kafka_fatal_error(consumer, nullptr, 0) == RD_KAFKA_RESP_ERR_NO_ERROR) {
    // By default, librdkafka stores a message's offset here, before the mail is sent.
    rd_kafka_message_t* const message = rd_kafka_consumer_poll(consumer, 3000);
    const bool is_idle = message == nullptr;
    if (!is_idle && message->err == RD_KAFKA_RESP_ERR_NO_ERROR)
      orders.emplace_back(static_cast<const char*>(message->payload), message->len);
    if (!is_idle) rd_kafka_message_destroy(message);
    if (orders.size() == 10 || (is_idle && !orders.empty())) {
      send(orders);
      orders.clear();
      rd_kafka_commit(consumer, nullptr, /*async=*/0);
    }
  }
  rd_kafka_destroy(consumer);
}
