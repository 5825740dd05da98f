// The connector where there is no broker.
#include <arpa/inet.h>
#include <unistd.h>

#include "inlog/kafka.h"
#include "support/engine_fixture.h"

namespace inlog::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// Holds a port on loopback, and listens on it to nobody.
class Connector : public ::testing::Test {
 protected:
  Connector() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* const any = reinterpret_cast<sockaddr*>(&address);
    Require(bind(socket_, any, size) == 0 && getsockname(socket_, any, &size) == 0, "no port");
    settings_["bootstrap.servers"] = absl::StrCat("127.0.0.1:", ntohs(address.sin_port));
  }
  ~Connector() override { close(socket_); }

  absl::StatusOr<std::unique_ptr<Cluster>> Connect(Settings more = {}, bool lazy = false) {
    more.merge(Settings(settings_));
    return kafka::Connect(more, {.timeout = absl::Milliseconds(200), .lazy = lazy});
  }

  const int socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  Settings settings_;
};

TEST_F(Connector, AnUnreachableClusterIsAnErrorThatNamesItAndPrintsNothing) {
  ::testing::internal::CaptureStderr();
  EXPECT_THAT(Connect(), FailsWith(Reason::kTimedOut, settings_["bootstrap.servers"]));
  const auto cluster = Must(Connect({}, /*lazy=*/true));
  EXPECT_THAT(cluster->admin().CreateTopic({.name = "t"}), FailsWith(Reason::kTimedOut, "200ms"));
  EXPECT_THAT(Must(cluster->NewProducer())->Send({.topic = "t"}),
              FailsWith(Reason::kTimedOut, "200ms"));
  EXPECT_THAT(Must(cluster->NewConsumer({.group = "g"}))->Subscribe({"t"}),
              FailsWith(Reason::kTimedOut, "200ms"));
  EXPECT_THAT(cluster->NewProducer({.transactional_id = "id"}),
              FailsWith(Reason::kTimedOut, "200ms"));
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
}

TEST_F(Connector, NoErrorRepeatsASecret) {
  for (const Settings& settings :
       std::vector<Settings>{{{"security.protocol", "sasl_plaintext"},
                              {"sasl.mechanism", "PLAIN"},
                              {"sasl.username", "u"},
                              {"sasl.password", "hunter2"}},
                             {{"security.protocol", "ssl"}, {"ssl.key.pem", "hunter2"}},
                             {{"sasl.jaas.config", "password=hunter2"}},
                             {{"sasl.password: hunter2", "="}},
                             {{"sasl.passwrod", "hunter2"}}}) {
    const absl::Status status = Connect(settings).status();
    EXPECT_FALSE(status.ok());
    EXPECT_THAT(status.ToString(), Not(HasSubstr("hunter2")));
  }
}

TEST_F(Connector, BadSettingsAndWhatKafkaCannotDoAreRefusedByName) {
  EXPECT_THAT(kafka::Connect({}), FailsWith(Reason::kInvalidSetting, "bootstrap.servers"));
  EXPECT_THAT(Connect({{"no.such", "1"}}), FailsWith(Reason::kInvalidSetting, "no.such"));
  EXPECT_THAT(Connect({{"enable.auto.commit", "true"}}),
              FailsWith(Reason::kInvalidSetting, "enable.auto.commit"));
  for (const auto& [name, value] : Settings{{"topic.auto.offset.reset", "latest"},
                                            {"auto.commit.enable", "true"},
                                            {"allow.auto.create.topics", "true"},
                                            {"acks", "0"},
                                            {"partitioner", "consistent_random"}})
    EXPECT_THAT(Connect({{name, value}}), FailsWith(Reason::kInvalidSetting, name));
  const auto cluster = Must(Connect({}, /*lazy=*/true));
  EXPECT_THAT(cluster->NewConsumer({.assignor = {"mine", StickyAssignor().assign}}),
              FailsWith(Reason::kUnsupported, "mine"));
  EXPECT_THAT(cluster->admin().CreateTopic({.name = "t", .settings = {{"retention.groups", "g"}}}),
              FailsWith(Reason::kUnsupported, "retention.groups"));
  EXPECT_THAT(cluster->admin().MoveReplicas({"t", 0}, {1}),
              FailsWith(Reason::kUnsupported, "MoveReplicas"));
  EXPECT_THAT(cluster->runtime().OpenStore("s"), FailsWith(Reason::kMisuse, "stores_directory"));
}

TEST_F(Connector, TwoDurabilitiesAreRefused) {
  const auto cluster = Must(Connect({}, /*lazy=*/true));
  EXPECT_THAT(cluster->admin().CreateTopic({.name = "t",
                                            .durability = Durability::kProcessCrash,
                                            .settings = {{"durability", "power-loss"}}}),
              FailsWith(Reason::kInvalidSetting, "given as both"));
}

TEST_F(Connector, ProducerOptionsAreCheckedAsByAnEngine) {
  const TempDirectory directory;
  const auto engine = Must(Engine::Open({.directory = directory / "data"}));
  const auto cluster = Must(Connect({}, /*lazy=*/true));
  for (const ProducerOptions& options : std::vector<ProducerOptions>{
           {.buffer_bytes = 0},
           {.batch_bytes = 0},
           {.batch_bytes = (size_t{1} << 30) + 1},
           {.compression = Compression{5}},
           {.acks = Acks::kLeader, .transactional_id = "id"},
           {.transactional_id = std::string(256, 'x')},
           {.transactional_id = "id", .transaction_timeout = absl::ZeroDuration()}}) {
    const absl::Status refusal = engine->NewProducer(options).status();
    EXPECT_EQ(ReasonOf(refusal), Reason::kInvalidArgument);
    EXPECT_EQ(cluster->NewProducer(options).status(), refusal);
  }
}

TEST_F(Connector, AMirrorKeepsTryingUntilItIsStopped) {
  const TempDirectory directory;
  const auto source = Must(Engine::Open({.directory = directory / "data"}));
  ASSERT_OK(source->admin().CreateTopic({.name = "t"}));
  const auto target = Must(Connect({}, /*lazy=*/true));
  int problems = 0;
  std::optional<Mirror> mirror;
  mirror.emplace(
      *source, *target,
      MirrorOptions{.topic = "t", .once = true, .on_problem = [&](const absl::Status& problem) {
                      EXPECT_EQ(ReasonOf(problem), Reason::kTimedOut);
                      if (++problems == 2) mirror->Stop();
                    }});
  EXPECT_THAT(mirror->Run(), FailsWith(Reason::kTimedOut, "did not answer"));
  EXPECT_EQ(problems, 2);
}

}  // namespace
}  // namespace inlog::test
