#include <array>
#include <cstdlib>
#include <span>

#include "rdkafka/fixture.h"
// This header needs rdkafka.h before it.
#include <librdkafka/rdkafka_mock.h>

namespace inlog::test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::StartsWith;
using ::testing::UnorderedElementsAre;
using Answer = std::unique_ptr<rd_kafka_event_t, void (*)(rd_kafka_event_t*)>;

std::string Name(rd_kafka_resp_err_t code) { return rd_kafka_err2name(code); }

// The array that `get` returns for `owner`.
template <typename Get, typename Owner>
auto ArrayFrom(Get get, Owner owner) {
  size_t count = 0;
  auto* const first = get(owner, &count);
  return std::span(first, count);
}

// "t0@5", or "t0!NAME".
Strings Outcomes(const rd_kafka_topic_partition_list_t* list) {
  Strings lines;
  for (const auto& entry : std::span(list->elems, list->cnt)) {
    lines.push_back(entry.topic + std::to_string(entry.partition) +
                    (entry.err != 0 ? "!" + Name(entry.err) : "@" + std::to_string(entry.offset)));
  }
  return lines;
}

class RdkafkaAdmin : public RdkafkaTest {
 protected:
  RdkafkaAdmin() : RdkafkaTest(/*brokers=*/3) {}
  ~RdkafkaAdmin() override {
    rd_kafka_AdminOptions_destroy(options_);
    rd_kafka_queue_destroy(queue_);
  }

  template <typename Function, typename... Arguments>
  Answer Call(Function function, Arguments... arguments) {
    function(*client_, arguments..., options_, queue_);
    return Await();
  }
  Answer Await() {
    Answer answer(rd_kafka_queue_poll(queue_, 100'000), rd_kafka_event_destroy);
    if (answer == nullptr) throw std::runtime_error("no answer");
    return answer;
  }
  void ValidateOnly(bool on) { rd_kafka_AdminOptions_set_validate_only(options_, on, nullptr, 0); }

  // "NAME: text" of the only topic in the answer.
  static std::string TopicOutcome(const Answer& answer) {
    const auto topics = ArrayFrom(rd_kafka_CreateTopics_result_topics, answer.get());
    if (topics.empty()) return "event " + Name(rd_kafka_event_error(answer.get()));
    const char* const text = rd_kafka_topic_result_error_string(topics[0]);
    return Name(rd_kafka_topic_result_error(topics[0])) + (text ? std::string(": ") + text : "");
  }
  std::string Create(const char* name, int partitions, int replicas,
                     const Properties& settings = {}) {
    rd_kafka_NewTopic_t* topic = rd_kafka_NewTopic_new(name, partitions, replicas, nullptr, 0);
    for (const auto& [key, value] : settings)
      rd_kafka_NewTopic_set_config(topic, key.c_str(), value.c_str());
    const Answer answer = Call(rd_kafka_CreateTopics, &topic, 1);
    rd_kafka_NewTopic_destroy(topic);
    return TopicOutcome(answer);
  }
  std::string Grow(size_t total, std::vector<int32_t> brokers = {}) {
    rd_kafka_NewPartitions_t* more = rd_kafka_NewPartitions_new("t", total, nullptr, 0);
    if (!brokers.empty())
      rd_kafka_NewPartitions_set_replica_assignment(more, 0, brokers.data(), brokers.size(),
                                                    nullptr, 0);
    const Answer answer = Call(rd_kafka_CreatePartitions, &more, 1);
    rd_kafka_NewPartitions_destroy(more);
    return TopicOutcome(answer);
  }

  // Returns the resource's entries, and its error under the name "error".
  template <typename Function>
  Properties Configs(Function function, rd_kafka_ResourceType_t type, const char* name,
                     const Properties& settings = {}) {
    rd_kafka_ConfigResource_t* resource = rd_kafka_ConfigResource_new(type, name);
    for (const auto& [key, value] : settings)
      rd_kafka_ConfigResource_set_config(resource, key.c_str(), value.c_str());
    const Answer answer = Call(function, &resource, 1);
    rd_kafka_ConfigResource_destroy(resource);
    const auto* found = ArrayFrom(rd_kafka_DescribeConfigs_result_resources, answer.get())[0];
    Properties entries;
    if (rd_kafka_ConfigResource_error(found) != 0)
      entries["error"] = Name(rd_kafka_ConfigResource_error(found));
    for (const auto* entry : ArrayFrom(rd_kafka_ConfigResource_configs, found))
      entries[rd_kafka_ConfigEntry_name(entry)] = rd_kafka_ConfigEntry_value(entry);
    return entries;
  }

  // One of the three calls on the offsets of group "g". No entries give a null list.
  template <typename Make, typename Function, typename Destroy>
  Strings Offsets(Make make, Function function, Destroy destroy,
                  const std::vector<CommittedOffset>& entries) {
    auto* asked = make("g", entries.empty() ? nullptr : MakeList(entries).get());
    const Answer answer = Call(function, &asked, 1);
    destroy(asked);
    const auto groups = ArrayFrom(rd_kafka_ListConsumerGroupOffsets_result_groups, answer.get());
    if (groups.empty()) return {Name(rd_kafka_event_error(answer.get()))};
    return Outcomes(rd_kafka_group_result_partitions(groups[0]));
  }
  Strings ListOffsets(const std::vector<CommittedOffset>& entries = {}) {
    return Offsets(rd_kafka_ListConsumerGroupOffsets_new, rd_kafka_ListConsumerGroupOffsets,
                   rd_kafka_ListConsumerGroupOffsets_destroy, entries);
  }
  Strings AlterOffsets(const std::vector<CommittedOffset>& entries) {
    return Offsets(rd_kafka_AlterConsumerGroupOffsets_new, rd_kafka_AlterConsumerGroupOffsets,
                   rd_kafka_AlterConsumerGroupOffsets_destroy, entries);
  }
  Strings DeleteOffsets(const std::vector<CommittedOffset>& entries) {
    return Offsets(rd_kafka_DeleteConsumerGroupOffsets_new, rd_kafka_DeleteConsumerGroupOffsets,
                   rd_kafka_DeleteConsumerGroupOffsets_destroy, entries);
  }

  // "topic:partitions", or "topic!NAME".
  static Strings TopicsSeen(rd_kafka_t* client, bool all, const char* only = nullptr) {
    rd_kafka_topic_t* const topic = only ? rd_kafka_topic_new(client, only, nullptr) : nullptr;
    const struct rd_kafka_metadata* metadata = nullptr;
    const rd_kafka_resp_err_t code = rd_kafka_metadata(client, all, topic, &metadata, 1000);
    if (topic != nullptr) rd_kafka_topic_destroy(topic);
    if (code != 0) return {Name(code)};
    Strings lines;
    for (const auto& seen : std::span(metadata->topics, metadata->topic_cnt))
      lines.push_back(seen.topic + (seen.err != 0 ? "!" + Name(seen.err)
                                                  : ":" + std::to_string(seen.partition_cnt)));
    rd_kafka_metadata_destroy(metadata);
    return lines;
  }

  std::unique_ptr<Handle> Member() {
    auto member = NewConsumer({{"client.id", "me"}, {"enable.auto.commit", "false"}});
    member->Subscribe({"t"});
    member->Drain();
    return member;
  }

  const testing::KafkaAddress with_defaults_{sim_, "num.partitions=4&retention.ms=5000"};
  const std::unique_ptr<Handle> client_ =
      NewProducer({{"bootstrap.servers", with_defaults_.text()}});
  rd_kafka_queue_t* const queue_ = rd_kafka_queue_new(*client_);
  rd_kafka_AdminOptions_t* const options_ =
      rd_kafka_AdminOptions_new(*client_, RD_KAFKA_ADMIN_OP_ANY);
};

TEST_F(RdkafkaAdmin, MetadataCreatesOnlyTheTopicThatAProducerNames) {
  const auto consumer = NewConsumer({{"topic.blacklist", "^hid"}});
  EXPECT_THAT(TopicsSeen(*consumer, false, "t"), ElementsAre("t!UNKNOWN_TOPIC_OR_PART"));
  EXPECT_THAT(TopicsSeen(*client_, false, "t"), ElementsAre("t:4"));
  Must(admin().CreateTopic({.name = "hidden"}));
  EXPECT_THAT(TopicsSeen(*client_, false), ElementsAre("t:4"));
  EXPECT_THAT(TopicsSeen(*client_, false, "a b"), ElementsAre("a b!TOPIC_EXCEPTION"));
  EXPECT_THAT(TopicsSeen(*client_, true), ElementsAre("hidden:1", "t:4"));
  EXPECT_THAT(TopicsSeen(*consumer, true), ElementsAre("t:4"));
  Must(admin().DeleteTopic("t"));
  EXPECT_THAT(TopicsSeen(*client_, false), Contains("t!UNKNOWN_TOPIC_OR_PART"));
}

TEST_F(RdkafkaAdmin, MetadataShowsBrokersAndAnOfflinePartition) {
  Must(admin().CreateTopic({.name = "t", .replica_assignment = {{2, 1}}}));
  Must(admin().CreateTopic({.name = "u", .replica_assignment = {{3}}}));
  Must(sim_.engine().StopBroker(3));
  const struct rd_kafka_metadata* metadata = nullptr;
  ASSERT_EQ(rd_kafka_metadata(*client_, 1, nullptr, &metadata, 1000), 0);
  ASSERT_EQ(metadata->broker_cnt, 2);
  EXPECT_STREQ(metadata->brokers[1].host, "broker-2.inlog.invalid");
  const rd_kafka_metadata_partition* partitions = metadata->topics[0].partitions;
  EXPECT_EQ(partitions[0].leader, 2);
  EXPECT_EQ(std::vector(partitions[0].replicas, partitions[0].replicas + partitions[0].replica_cnt),
            (std::vector{2, 1}));
  EXPECT_EQ(metadata->topics[1].partitions->leader, -1);
  EXPECT_EQ(Name(metadata->topics[1].partitions->err), "LEADER_NOT_AVAILABLE");
  rd_kafka_metadata_destroy(metadata);

  char* const id = rd_kafka_clusterid(*client_, /*timeout_ms=*/0);
  EXPECT_STREQ(id, Must(admin().DescribeCluster()).id.c_str());
  std::free(id);
  EXPECT_EQ(rd_kafka_controllerid(*client_, /*timeout_ms=*/0), 1);
  EXPECT_EQ(rd_kafka_clusterid(*NewProducer({{"api.version.request", "false"}}), 1000), nullptr);
}

TEST_F(RdkafkaAdmin, WithoutAClusterCallsEndAtTheirTimeouts) {
  const Handle alone(RD_KAFKA_PRODUCER, {});
  EXPECT_EQ(rd_kafka_clusterid(alone, 0), nullptr);
  EXPECT_EQ(rd_kafka_controllerid(alone, 0), -1);

  sim_.PowerCut();
  EXPECT_THAT(TopicsSeen(*client_, true), ElementsAre("_TRANSPORT"));
  EXPECT_EQ(Create("t", 1, 1), "event _TIMED_OUT");

  rd_kafka_NewTopic_t* topic = rd_kafka_NewTopic_new("late", 1, 1, nullptr, 0);
  rd_kafka_CreateTopics(*client_, &topic, 1, options_, queue_);
  rd_kafka_NewTopic_destroy(topic);
  EXPECT_EQ(rd_kafka_queue_poll(queue_, 1000), nullptr);
  sim_.Reopen();
  EXPECT_EQ(TopicOutcome(Await()), "NO_ERROR");
  EXPECT_THAT(Must(admin().ListTopics()), ElementsAre("late"));
}

TEST_F(RdkafkaAdmin, NewTopicsGetTheDefaultsBeneathTheirOwnSettings) {
  EXPECT_EQ(Create("t", -1, -1, {{"flush.ms", "1"}, {"segment.ms", "7"}}), "NO_ERROR");
  const TopicDescription topic = Must(admin().DescribeTopic("t"));
  EXPECT_EQ(topic.partitions.size(), 4);
  EXPECT_THAT(topic.settings, Contains(Pair("retention.ms", "5000")));
  EXPECT_THAT(topic.settings, Contains(Pair("segment.ms", "7")));
  EXPECT_EQ(Create("u", 2, 3, {{"retention.ms", "9"}}), "NO_ERROR");
  EXPECT_EQ(Must(admin().DescribeTopic("u")).replication_factor, 3);
  EXPECT_THAT(Must(admin().DescribeTopic("u")).settings, Contains(Pair("retention.ms", "9")));
}

TEST_F(RdkafkaAdmin, ValidatingGivesTheSameErrorsAndChangesNothing) {
  Must(admin().CreateTopic({.name = "a.b"}));
  Must(admin().CreateTopic({.name = "t", .partitions = 2}));
  for (const bool validates : {true, false}) {
    ValidateOnly(validates);
    EXPECT_THAT(Create("a_b", 1, 1), StartsWith("TOPIC_ALREADY_EXISTS"));
    EXPECT_THAT(Create("a b", 1, 1), StartsWith("TOPIC_EXCEPTION"));
    EXPECT_THAT(Create("u", 0, 1), StartsWith("INVALID_PARTITIONS"));
    EXPECT_THAT(Create("u", 1, 4), StartsWith("INVALID_REPLICATION_FACTOR"));
    EXPECT_THAT(Create("u", 1, 1, {{"flush.mss", "1"}}),
                ::testing::MatchesRegex("INVALID_CONFIG.*flush.mss.*"));
    EXPECT_THAT(Grow(2), StartsWith("INVALID_PARTITIONS"));
    EXPECT_THAT(Grow(3, {9}), StartsWith("INVALID_REPLICA_ASSIGNMENT"));
    EXPECT_EQ(Create("u", 1, 1), "NO_ERROR");
    EXPECT_EQ(Grow(3), "NO_ERROR");
    EXPECT_THAT(Configs(rd_kafka_AlterConfigs, RD_KAFKA_RESOURCE_TOPIC, "t", {{"segment.ms", "7"}}),
                IsEmpty());
    const TopicDescription topic = Must(admin().DescribeTopic("t"));
    EXPECT_EQ(admin().DescribeTopic("u").ok(), !validates);
    EXPECT_EQ(topic.partitions.size(), validates ? 2 : 3);
    EXPECT_EQ(topic.settings.contains("segment.ms"), !validates);
  }
}

TEST_F(RdkafkaAdmin, NewPartitionsGoToTheBrokersThatWereAskedFor) {
  Must(admin().CreateTopic({.name = "t", .replica_assignment = {{1}}}));
  for (const int32_t total : {2, 3}) {
    EXPECT_EQ(Grow(total, {1}), "NO_ERROR");
    EXPECT_EQ(rd_kafka_queue_poll(queue_, 10'000), nullptr);
    EXPECT_THAT(Must(admin().DescribeTopic("t")).partitions.back().replicas, ElementsAre(1));
  }
}

TEST_F(RdkafkaAdmin, DeletesEachTopicOnItsOwn) {
  Append({"t", 0}, {});
  std::array topics{rd_kafka_DeleteTopic_new("missing"), rd_kafka_DeleteTopic_new("t")};
  const Answer answer = Call(rd_kafka_DeleteTopics, topics.data(), topics.size());
  rd_kafka_DeleteTopic_destroy_array(topics.data(), topics.size());
  EXPECT_NE(rd_kafka_event_DeleteTopics_result(answer.get()), nullptr);
  EXPECT_EQ(rd_kafka_event_CreateTopics_result(answer.get()), nullptr);
  EXPECT_THAT(TopicOutcome(answer), StartsWith("UNKNOWN_TOPIC_OR_PART"));
  EXPECT_THAT(Must(admin().ListTopics()), IsEmpty());
}

TEST_F(RdkafkaAdmin, AlterConfigsReplacesKafkasSettingsAndKeepsInlogs) {
  constexpr auto kTopic = RD_KAFKA_RESOURCE_TOPIC;
  Must(
      admin().CreateTopic({.name = "t", .settings = {{"key.index", "true"}, {"segment.ms", "7"}}}));
  EXPECT_THAT(Configs(rd_kafka_AlterConfigs, kTopic, "t", {{"retention.bytes", "9"}}), IsEmpty());
  Properties described = Configs(rd_kafka_DescribeConfigs, kTopic, "t");
  EXPECT_EQ(described["retention.bytes"], "9");
  EXPECT_EQ(described["retention.ms"], "5000");
  EXPECT_EQ(described["segment.ms"], "604800000");
  EXPECT_EQ(described["key.index"], "true");
  EXPECT_THAT(Configs(rd_kafka_AlterConfigs, kTopic, "t", described), IsEmpty());
  EXPECT_EQ(Configs(rd_kafka_DescribeConfigs, kTopic, "t"), described);
  EXPECT_EQ(Configs(rd_kafka_AlterConfigs, kTopic, "t", {{"x", "1"}})["error"], "INVALID_CONFIG");
  EXPECT_EQ(Configs(rd_kafka_DescribeConfigs, kTopic, "u")["error"], "UNKNOWN_TOPIC_OR_PART");
}

TEST_F(RdkafkaAdmin, BrokerSettingsCanOnlyBeRead) {
  constexpr auto kBroker = RD_KAFKA_RESOURCE_BROKER;
  EXPECT_EQ(Configs(rd_kafka_DescribeConfigs, kBroker, "2")["num.partitions"], "4");
  EXPECT_EQ(Configs(rd_kafka_DescribeConfigs, kBroker, "9")["error"], "BROKER_NOT_AVAILABLE");
  EXPECT_EQ(Configs(rd_kafka_AlterConfigs, kBroker, "2", {{"num.partitions", "1"}})["error"],
            "INVALID_CONFIG");
}

TEST_F(RdkafkaAdmin, DeleteRecordsAnswersForEachPartition) {
  for (const int32_t partition : {0, 1, 2}) Append({"t", partition}, {"a", "b"});
  rd_kafka_DeleteRecords_t* asked = rd_kafka_DeleteRecords_new(
      MakeList({{{"t", 0}, 1}, {{"t", 1}, RD_KAFKA_OFFSET_END}, {{"t", 2}, 3}, {{"t", 9}, 0}})
          .get());
  const Answer answer = Call(rd_kafka_DeleteRecords, &asked, 1);
  rd_kafka_DeleteRecords_destroy(asked);
  EXPECT_THAT(Outcomes(rd_kafka_DeleteRecords_result_offsets(answer.get())),
              ElementsAre("t0@1", "t1@2", "t2!OFFSET_OUT_OF_RANGE", "t9!UNKNOWN_TOPIC_OR_PART"));
  EXPECT_THAT(Stored({"t", 0}), ElementsAre("b"));
  EXPECT_THAT(Stored({"t", 2}), ElementsAre("a", "b"));
}

TEST_F(RdkafkaAdmin, GroupOffsetsChangeOnlyWhereNoMemberReads) {
  Append({"t", 0}, {});
  Append({"u", 0}, {});
  EXPECT_THAT(DeleteOffsets({{{"t", 0}}}), ElementsAre("GROUP_ID_NOT_FOUND"));
  EXPECT_THAT(AlterOffsets({{{"t", 0}, 7}, {{"t", 9}, 1}, {{"u", 1}, 2}}),
              ElementsAre("t0@7", "t9!UNKNOWN_TOPIC_OR_PART", "u1@2"));
  EXPECT_THAT(ListOffsets(), ElementsAre("t0@7", "u1@2"));
  const auto member = Member();
  EXPECT_THAT(AlterOffsets({{{"t", 0}, 1}}), ElementsAre("t0!UNKNOWN_MEMBER_ID"));
  EXPECT_THAT(DeleteOffsets({{{"t", 0}}, {{"u", 1}}}),
              ElementsAre("t0!GROUP_SUBSCRIBED_TO_TOPIC", "u1@0"));
  EXPECT_THAT(ListOffsets({{{"t", 0}}, {{"u", 1}}}), ElementsAre("t0@7", "u1@-1001"));
  EXPECT_THAT(AlterOffsets({{{"t", 0}, -1}}), ElementsAre("_INVALID_ARG"));
}

TEST_F(RdkafkaAdmin, ListGroupsGivesMembersInKafkasConsumerProtocol) {
  using namespace std::string_literals;
  Must(admin().CreateTopic({.name = "t", .partitions = 2}));
  const auto member = Member();
  const rd_kafka_group_list* list = nullptr;
  ASSERT_EQ(rd_kafka_list_groups(*client_, nullptr, &list, 1000), 0);
  ASSERT_EQ(list->group_cnt, 1);
  ASSERT_EQ(list->groups->member_cnt, 1);
  EXPECT_STREQ(list->groups->state, "Stable");
  EXPECT_STREQ(list->groups->protocol, "range");
  const rd_kafka_group_member_info& info = *list->groups->members;
  EXPECT_STREQ(info.client_id, "me");
  EXPECT_EQ(std::string(static_cast<char*>(info.member_metadata), info.member_metadata_size),
            "\0\0\0\0\0\1\0\1t\0\0\0\0"s);
  EXPECT_EQ(std::string(static_cast<char*>(info.member_assignment), info.member_assignment_size),
            "\0\0\0\0\0\1\0\1t\0\0\0\2\0\0\0\0\0\0\0\1\0\0\0\0"s);
  rd_kafka_group_list_destroy(list);
  ASSERT_EQ(rd_kafka_list_groups(*client_, "other", &list, 1000), 0);
  EXPECT_EQ(list->group_cnt, 0);
  rd_kafka_group_list_destroy(list);
}

TEST_F(RdkafkaAdmin, GroupsAreListedDescribedAndDeleted) {
  Append({"t", 0}, {});
  Must(admin().ResetOffsets("idle", {.topic = "t"}));
  const auto member = Member();
  const auto listed = [&] {
    const Answer answer = Call(rd_kafka_ListConsumerGroups);
    Strings names;
    for (const auto* group : ArrayFrom(rd_kafka_ListConsumerGroups_result_valid, answer.get()))
      names.emplace_back(rd_kafka_ConsumerGroupListing_group_id(group));
    return names;
  };
  EXPECT_THAT(listed(), UnorderedElementsAre("g", "idle"));
  const rd_kafka_consumer_group_state_t empty = rd_kafka_consumer_group_state_code("empty");
  EXPECT_EQ(rd_kafka_AdminOptions_set_match_consumer_group_states(options_, &empty, 1), nullptr);
  EXPECT_THAT(listed(), ElementsAre("idle"));

  std::array names{"g", "idle", "missing"};
  const Answer described = Call(rd_kafka_DescribeConsumerGroups, names.data(), names.size());
  const auto groups = ArrayFrom(rd_kafka_DescribeConsumerGroups_result_groups, described.get());
  Strings states;
  for (const auto* group : groups)
    states.emplace_back(
        rd_kafka_consumer_group_state_name(rd_kafka_ConsumerGroupDescription_state(group)));
  ASSERT_THAT(states, ElementsAre("Stable", "Empty", "Dead"));
  const auto* first = rd_kafka_ConsumerGroupDescription_member(groups[0], 0);
  EXPECT_EQ(rd_kafka_MemberAssignment_partitions(rd_kafka_MemberDescription_assignment(first))->cnt,
            4);
  EXPECT_EQ(rd_kafka_ConsumerGroupDescription_member(groups[0], 1), nullptr);

  std::vector<rd_kafka_DeleteGroup_t*> asked;
  for (const char* name : names) asked.push_back(rd_kafka_DeleteGroup_new(name));
  const Answer deleted = Call(rd_kafka_DeleteGroups, asked.data(), asked.size());
  rd_kafka_DeleteGroup_destroy_array(asked.data(), asked.size());
  Strings codes;
  for (const auto* group : ArrayFrom(rd_kafka_DeleteGroups_result_groups, deleted.get()))
    codes.push_back(Name(rd_kafka_error_code(rd_kafka_group_result_error(group))));
  EXPECT_THAT(codes, ElementsAre("NON_EMPTY_GROUP", "NO_ERROR", "GROUP_ID_NOT_FOUND"));
}

TEST_F(RdkafkaAdmin, AclsAndTheMockClusterAreUnsupported) {
  rd_kafka_AclBinding_t* acl = rd_kafka_AclBinding_new(
      RD_KAFKA_RESOURCE_TOPIC, "t", RD_KAFKA_RESOURCE_PATTERN_LITERAL, "User:a", "*",
      RD_KAFKA_ACL_OPERATION_READ, RD_KAFKA_ACL_PERMISSION_TYPE_DENY, nullptr, 0);
  EXPECT_STREQ(rd_kafka_AclBinding_principal(acl), "User:a");
  EXPECT_EQ(Name(rd_kafka_event_error(Call(rd_kafka_CreateAcls, &acl, 1).get())),
            "_UNSUPPORTED_FEATURE");
  rd_kafka_AclBinding_destroy(acl);
  EXPECT_EQ(rd_kafka_mock_cluster_new(*client_, 1), nullptr);
  EXPECT_THAT(client_->log, Contains(HasSubstr("no mock cluster")));
}

#if RD_KAFKA_VERSION >= 0x02060000
TEST_F(RdkafkaAdmin, IncrementalChangesLeaveOtherSettingsAlone) {
  Must(admin().CreateTopic(
      {.name = "t", .settings = {{"segment.ms", "7"}, {"retention.bytes", "9"}}}));
  rd_kafka_ConfigResource_t* topic = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, "t");
  rd_kafka_ConfigResource_add_incremental_config(topic, "cleanup.policy",
                                                 RD_KAFKA_ALTER_CONFIG_OP_TYPE_APPEND, "compact");
  rd_kafka_ConfigResource_add_incremental_config(topic, "retention.bytes",
                                                 RD_KAFKA_ALTER_CONFIG_OP_TYPE_DELETE, nullptr);
  Call(rd_kafka_IncrementalAlterConfigs, &topic, 1);
  rd_kafka_ConfigResource_destroy(topic);
  Settings settings = Must(admin().DescribeTopic("t")).effective_settings;
  EXPECT_EQ(settings["cleanup.policy"], "compact,delete");
  EXPECT_EQ(settings["retention.bytes"], "-1");
  EXPECT_EQ(settings["segment.ms"], "7");
}

TEST_F(RdkafkaAdmin, DescribesTopicsAndTheCluster) {
  Must(admin().CreateTopic({.name = "t", .replica_assignment = {{2, 1}}}));
  std::array names{"t", "missing"};
  rd_kafka_TopicCollection_t* asked = rd_kafka_TopicCollection_of_topic_names(names.data(), 2);
  const Answer answer = Call(rd_kafka_DescribeTopics, asked);
  rd_kafka_TopicCollection_destroy(asked);
  const auto topics = ArrayFrom(rd_kafka_DescribeTopics_result_topics, answer.get());
  const auto* partition = ArrayFrom(rd_kafka_TopicDescription_partitions, topics[0])[0];
  EXPECT_EQ(rd_kafka_Node_id(rd_kafka_TopicPartitionInfo_leader(partition)), 2);
  EXPECT_STREQ(rd_kafka_error_name(rd_kafka_TopicDescription_error(topics[1])),
               "UNKNOWN_TOPIC_OR_PART");
  const Answer cluster = Call(rd_kafka_DescribeCluster);
  EXPECT_EQ(ArrayFrom(rd_kafka_DescribeCluster_result_nodes, cluster.get()).size(), 3);

  rd_kafka_Uuid_t* const id = rd_kafka_Uuid_new(1, -2);
  EXPECT_STREQ(rd_kafka_Uuid_base64str(id), "AAAAAAAAAAH//////////g");
  EXPECT_EQ(rd_kafka_Uuid_most_significant_bits(id), 1);
  EXPECT_EQ(rd_kafka_Uuid_least_significant_bits(id), -2);
  rd_kafka_Uuid_destroy(id);
}

TEST_F(RdkafkaAdmin, ListOffsetsFindsEndsAndTimes) {
  Must(admin().CreateTopic({.name = "t"}));
  const auto producer = Must(sim_.engine().NewProducer());
  for (const int64_t time : {10, 30, 20})
    Must(producer->Append({.topic = "t", .value = "v", .timestamp_ms = time}));
  const auto find = [&](int64_t what) {
    const Answer answer = Call(rd_kafka_ListOffsets, MakeList({{{"t", 0}, what}}).get());
    const auto* info = ArrayFrom(rd_kafka_ListOffsets_result_infos, answer.get())[0];
    return std::pair(rd_kafka_ListOffsetsResultInfo_topic_partition(info)->offset,
                     rd_kafka_ListOffsetsResultInfo_timestamp(info));
  };
  EXPECT_THAT(find(RD_KAFKA_OFFSET_SPEC_EARLIEST), Pair(0, -1));
  EXPECT_THAT(find(RD_KAFKA_OFFSET_SPEC_LATEST), Pair(3, -1));
  EXPECT_THAT(find(RD_KAFKA_OFFSET_SPEC_MAX_TIMESTAMP), Pair(1, 30));
  EXPECT_THAT(find(11), Pair(1, 30));
  EXPECT_THAT(find(31), Pair(-1, -1));
}

TEST_F(RdkafkaAdmin, ElectLeadersAnswersForEachPartition) {
  Must(admin().CreateTopic({.name = "t", .replica_assignment = {{1, 2}, {2, 1}, {3, 1}}}));
  Must(admin().ElectLeader({"t", 0}, 2));
  Must(sim_.engine().StopBroker(3));
  rd_kafka_ElectLeaders_t* asked = rd_kafka_ElectLeaders_new(
      RD_KAFKA_ELECTION_TYPE_PREFERRED, MakeList({{{"t", 0}}, {{"t", 1}}, {{"t", 2}}}).get());
  const Answer answer = Call(rd_kafka_ElectLeaders, asked);
  rd_kafka_ElectLeaders_destroy(asked);
  Strings codes;
  for (const auto* outcome : ArrayFrom(rd_kafka_ElectLeaders_result_partitions, answer.get()))
    codes.push_back(Name(rd_kafka_error_code(rd_kafka_topic_partition_result_error(outcome))));
  EXPECT_THAT(codes,
              ElementsAre("NO_ERROR", "ELECTION_NOT_NEEDED", "PREFERRED_LEADER_NOT_AVAILABLE"));
  EXPECT_EQ(Must(admin().DescribeTopic("t")).partitions[0].leader, 1);
}
#endif

}  // namespace
}  // namespace inlog::test
