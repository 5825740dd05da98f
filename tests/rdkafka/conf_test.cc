#include <array>

#include "rdkafka/fixture.h"

namespace inlog::test {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class RdkafkaConf : public ::testing::Test {
 protected:
  ~RdkafkaConf() override { rd_kafka_conf_destroy(conf_); }

  rd_kafka_conf_res_t Set(const char* name, const char* value) {
    return rd_kafka_conf_set(conf_, name, value, error_.data(), error_.size());
  }
  std::string Get(const char* name) {
    std::array<char, 256> value{};
    size_t size = value.size();
    return rd_kafka_conf_get(conf_, name, value.data(), &size) == RD_KAFKA_CONF_OK ? value.data()
                                                                                   : "unknown";
  }

  rd_kafka_conf_t* conf_ = rd_kafka_conf_new();
  std::array<char, 256> error_{};
};

TEST_F(RdkafkaConf, AliasesSynonymsAndTopicSettingsReachOneValue) {
  EXPECT_EQ(Set("linger.ms", "1.5"), RD_KAFKA_CONF_OK);
  EXPECT_EQ(Get("queue.buffering.max.ms"), "1.5");
  EXPECT_EQ(Set("auto.offset.reset", "Earliest"), RD_KAFKA_CONF_OK);
  EXPECT_EQ(Get("auto.offset.reset"), "smallest");
  EXPECT_EQ(Set("acks", "all"), RD_KAFKA_CONF_OK);
  EXPECT_EQ(Get("request.required.acks"), "-1");
  EXPECT_EQ(Get("partitioner"), "consistent_random");
}

TEST_F(RdkafkaConf, ABadSettingIsRefusedByNameAndChangesNothing) {
  EXPECT_EQ(Set("lingr.ms", "1"), RD_KAFKA_CONF_UNKNOWN);
  EXPECT_THAT(error_.data(), HasSubstr("\"lingr.ms\""));
  for (const char* value : {"999", "many", "", "nan", "1e300"}) {
    EXPECT_EQ(Set("message.max.bytes", value), RD_KAFKA_CONF_INVALID) << value;
    EXPECT_THAT(error_.data(), HasSubstr("from 1000 to 1000000000"));
  }
  EXPECT_EQ(Get("message.max.bytes"), "1000000");
}

TEST_F(RdkafkaConf, SettingsThatContradictEachOtherMakeNoClient) {
  const auto make = [](const Properties& properties) {
    return [=] { Handle(RD_KAFKA_PRODUCER, properties); };
  };
  EXPECT_THAT(make({{"transactional.id", "x"}, {"acks", "1"}}),
              ThrowsMessage<std::runtime_error>(HasSubstr("`acks`")));
  EXPECT_THAT(make({{"test.mock.num.brokers", "1"}}),
              ThrowsMessage<std::runtime_error>(HasSubstr("no mock cluster")));
}

TEST(RdkafkaErrors, ACodeHasANameAndAText) {
  EXPECT_STREQ(rd_kafka_err2name(RD_KAFKA_RESP_ERR__QUEUE_FULL), "_QUEUE_FULL");
  EXPECT_STREQ(rd_kafka_err2str(RD_KAFKA_RESP_ERR__QUEUE_FULL), "Local: Queue full");
  EXPECT_STREQ(rd_kafka_err2str(RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART),
               "Broker: Unknown topic or partition");
  EXPECT_STREQ(rd_kafka_err2name(static_cast<rd_kafka_resp_err_t>(-101)), "ERR_-101?");
}

}  // namespace
}  // namespace inlog::test
