// The pages about looking after a directory.
#include "absl/strings/str_replace.h"
#include "manual/fixture.h"

namespace manual {
namespace {

TEST_F(Manual, DiskBudget) {
#include "disk/a-budget.inc"
  ASSERT_OK(engine);
  Must((*engine)->admin().CreateTopic(
      {.name = "orders", .settings = {{"max.message.bytes", "100M"}}}));
  const std::string value(100'000'000, 'x');
  EXPECT_THAT(Must((*engine)->NewProducer())
                  ->Append({.topic = "orders", .value = value})
                  .status()
                  .ToString(),
              HasSubstr("budget"));
}

TEST_F(Manual, Replication) {
#include "replication/making-a-cluster.inc"
  ASSERT_OK(s);
  inlog::Admin& admin = engine->admin();
#include "replication/changing-the-cluster.inc"
  EXPECT_OK(s);
  EXPECT_TRUE(std::filesystem::exists("mnt/d/log/orders-0"));
  EXPECT_EQ(Must(admin.DescribeTopic("orders")).partitions.at(0).replicas.at(0), id);
  for (const auto& partition : Must(admin.DescribeTopic("orders")).partitions)
    EXPECT_THAT(partition.in_sync, UnorderedElementsAre(1, 2, 3, 4));
}

TEST_F(Manual, OperationsOnALockedDirectory) {
  const auto service = Must(inlog::Engine::Open({.directory = "data"}));
  EXPECT_EQ(AsOnThePages(Bash("inlog repair --dir data", 1)), Block("operations/operations.text"));
}

TEST_F(Manual, OperationsPermissions) {
  Open({"orders"});
  Close();
  Commands commands("operations/permissions.sh");
  Bash(absl::StrReplaceAll(commands.Take(), {{" ops ", " $(id -g) "}}));
  commands.Rest();
  EXPECT_EQ(Bash("find data ! -perm -g+r -o -type d ! -perm -g+xs"), "");
}

TEST_F(Manual, OperationsBesideAService) {
  Open({"orders"});
  Append("orders", {"paid"});
  std::string body;
  const auto Respond = [&](std::string_view, std::string_view text) { body = text; };
#include "operations/metrics.inc"
  EXPECT_THAT(body, HasSubstr(R"(inlog_records_in_total{topic="orders",partition="0"} 1)"));

  EXPECT_THAT(RunBlock("operations/backup.sh"), HasSubstr("Topic: orders"));
  EXPECT_THAT(Bash("inlog offsets --dir backups/monday"), "orders:0:1\n");
#include "operations/reading-beside-a-service.inc"
  EXPECT_THAT(Must(consumer->Poll(absl::Minutes(1))), ValuesAre("paid"));
}

TEST_F(Manual, OperationsVerifyAndRepair) {
  Open({}, /*brokers=*/3);
  Must(engine->admin().CreateTopic({.name = "orders", .replication_factor = 3}));
  Append("orders", {"a", "b", "c"});
  Close();
  Damage(2);
  ExpectSession("operations/verify.console", 1);
  Commands commands("operations/repair.sh");
  commands.Next();
  Bash("inlog verify --dir data");
  for (const inlog::BrokerId broker : {1, 2, 3}) Damage(broker);
  EXPECT_THAT(commands.Next(), HasSubstr("Gave up offsets 1 to 1 of orders-0"));
}

TEST_F(Manual, OperationsExportAndImport) {
  Open({"orders"});
  Append("orders", {"paid"});
  RunBlock("operations/export.sh");
  Close();
  Bash("rm -r data && mkdir -p var/lib && mv tmp var/lib/kafka");
  RunBlock("operations/import.sh");
  Open();
  EXPECT_THAT(Read("orders"), ElementsAre("paid"));
}

TEST_F(Manual, RunbookPoisonRecord) {
  Open({"orders"});
  Append("orders", {"good", "poison", "good"});
  auto billing = StartBilling();
  AwaitPause(*billing, 1);
  Commands look("runbook/runbook.sh");
  EXPECT_THAT(look.Next(3), HasSubstr("is paused at offset 1"));
  InterruptAfter(look.Start(), "no such customer");

  RunBlock("runbook/a-poison-record.sh");
  Commands answers("runbook/a-poison-record-2.sh");
  answers.Next();
  AwaitPause(*billing, 2);
  answers.Next();
  Until([&] { return Committed("billing") == 3; });
  Bash("sed -i s/poison/mended/ poison.jsonl");
  RunBlock("runbook/a-poison-record-3.sh");
  EXPECT_THAT(Read("orders"), ElementsAre("good", "poison", "good", "mended"));
}

TEST_F(Manual, RunbookReplay) {
  Open({"orders"});
  Put("orders", "o-1", "old", absl::ToUnixMillis(engine->runtime().WallTime() - absl::Hours(3)));
  Put("orders", "o-2", "new");
  Consume("billing", "orders");
  RunBlock("runbook/replay.sh");
  EXPECT_EQ(Committed("billing"), 1);
  RunBlock("runbook/replay-2.sh");
  EXPECT_EQ(Committed("billing"), 2);
  RunBlock("runbook/replay-3.sh");
  EXPECT_THAT(Read("orders-replay"), ElementsAre("o-2=new"));
}

TEST_F(Manual, RunbookFullDisk) {
  Open({"orders"});
  Must(producer->AppendBatch(std::vector<inlog::Record>(1001, {.topic = "orders", .value = "a"})));
  Consume("billing", "orders");
  EXPECT_THAT(RunBlock("runbook/a-full-disk.sh"),
              AllOf(HasSubstr("size_bytes{topic=\"orders\""), ContainsRegex("billing +orders")));
  RunBlock("runbook/a-full-disk-2.sh");
  EXPECT_EQ(Must(engine->admin().DescribeTopic("orders")).settings.at("retention.ms"), "86400000");
  EXPECT_THAT(Read("orders"), ElementsAre("a"));
}

TEST_F(Manual, RunbookMoving) {
  Open({"orders"});
  Append("orders", {"before"});
  RunBlock("runbook/moving-to-another-machine.sh");
  Append("orders", {"after"});
  Consume("billing", "orders");
  Close();
  Commands commands("runbook/moving-to-another-machine-2.sh");
  EXPECT_THAT(commands.Next(5), HasSubstr("Holder: none"));
  commands.Next();
  EXPECT_THAT(RunBlock("runbook/moving-to-another-machine-3.sh"),
              AllOf(HasSubstr("orders:0:2\n"), ContainsRegex("billing +orders +0 +2 ")));
}

}  // namespace
}  // namespace manual
