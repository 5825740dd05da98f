// Dead letters that are large, or that fail again and again.
#include "streams/dead_letters.h"

#include "inlog/listener.h"
#include "inlog/testing/read_topic.h"
#include "streams/fixture.h"

namespace inlog::test {
namespace {

INLOG_STREAMS_SUITE(StreamsDeadLetters);

Topology FailingWith(const std::string& error, const TextTopic& topic = kIn) {
  Topology topology;
  topology.ReadStream(topic).Peek(
      [error](const std::string&, const std::string&) { return absl::UnknownError(error); });
  return topology;
}

Strings HeadersOfLast(Cluster& cluster, const std::string& topic) {
  const Records letters = Must(testing::ReadTopic(cluster, topic));
  Strings headers;
  for (const Header& header : letters[letters.size() - 1].headers) {
    headers.push_back(std::string(header.key.substr(header.key.rfind('.') + 1)) + "=" +
                      std::string(header.value.value_or("")));
  }
  return headers;
}

TEST_P(StreamsDeadLetters, ARecordAtTheLimitIsSetAsideWhole) {
  for (const char* topic : {"in", "dead"})
    Must(engine().admin().AlterTopic(topic, {{"max.message.bytes", "10000"}}));
  const Strings records = {"a=" + std::string(9949, 'x'), "b=" + std::string(9999, 'y')};
  Feed(engine(), "in", records);
  RunToEnd(engine(), FailingWith(std::string(5000, 'e')), {.dead_letter_topic = "dead"});
  EXPECT_EQ(Written(engine(), "dead"), records);
  EXPECT_EQ(HeadersOfLast(engine(), "dead").size(), 6U);
}

TEST_P(StreamsDeadLetters, TheLimitStillHoldsForTheRecordItself) {
  Must(engine().admin().AlterTopic("dead", {{"max.message.bytes", "100"}}));
  Feed(engine(), "in", {"a=" + std::string(100, 'x')});
  EXPECT_THAT(
      Start(engine(), FailingWith("no"), {.dead_letter_topic = "dead"})->WaitUntilCaughtUp(kAWhile),
      FailsWith(Reason::kOther, "and as a dead letter, a record for the topic \"dead\""));
  const std::string huge(5000, 'e');
  EXPECT_THAT(Must(engine().NewProducer())
                  ->Append({.topic = "dead", .headers = {{kDeadLetterError, huge}}}),
              FailsWith(Reason::kRecordTooLarge, "max.message.bytes"));
}

TEST(StreamsDeadLettersOnKafka, LoseTheirLastHeadersRatherThanTheRecord) {
  const std::string value(50, 'v');
  Record letter{.value = value,
                .headers = {{"own", "1"}, {kDeadLetterTopic, "in"}, {kDeadLetterError, "no"}}};
  const auto headers_within = [&](size_t bytes) {
    streams::internal::TopicLimits limits{.record_bytes = bytes, .header_bytes = 10};
    streams::internal::FitDeadLetter(letter, limits);
    return letter.headers.size();
  };
  EXPECT_EQ(headers_within(134), 3U);
  EXPECT_EQ(headers_within(133), 2U);
  EXPECT_EQ(headers_within(10), 1U);
}

TEST_P(StreamsDeadLetters, ALetterThatIsSentBackKeepsItsFirstOriginAndItsLastError) {
  const auto producer = Must(engine().NewProducer());
  Must(producer->Append({"in", 0, "k", "v", {{"own", "1"}}, 42}));
  for (size_t round = 0; round <= 20; ++round) {
    RunToEnd(engine(), FailingWith(std::to_string(round)), {.dead_letter_topic = "dead"});
    const Records letters = Must(testing::ReadTopic(engine(), "dead"));
    ASSERT_EQ(letters.size(), round + 1);
    Must(producer->Append({"in", 0, "k", "v", letters[round].headers.ToVector()}));
  }
  const Strings headers = {"own=1",           "topic=in",  "partition=0",      "offset=0",
                           "timestamp-ms=42", "group=app", "error=UNKNOWN: 20"};
  EXPECT_EQ(HeadersOfLast(engine(), "dead"), headers);

  // A letter about a letter can still be sent back to the first dead-letter topic.
  RunToEnd(engine(), FailingWith("again", TextTopic("dead")),
           {.id = "next", .dead_letter_topic = "out"});
  const Strings chained = HeadersOfLast(engine(), "out");
  ASSERT_EQ(chained.size(), 13U);
  EXPECT_EQ(Strings(chained.begin(), chained.begin() + 7), headers);
  EXPECT_EQ(chained[7], "topic=dead");
}

}  // namespace
}  // namespace inlog::test
