#include <algorithm>
#include <set>

#include "cli/cluster_view.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/interrupt.h"
#include "cli/partition_file.h"
#include "cli/properties.h"
#include "cli/table.h"

namespace inlog::cli {
namespace {

constexpr char kReassignPartitionsDetails[] = R"(A plan is Kafka's:
  {"version":1,"partitions":[{"topic":"orders","partition":0,"replicas":[2,3]}]}

Examples:
  inlog reassign-partitions --dir data --execute --topic orders --partition 0 --replicas 2,3
  inlog reassign-partitions --dir data --execute --topic orders --replication-factor 3
  inlog reassign-partitions --dir data --generate --topic orders --broker-list 2,3,4 > plan.json
  inlog reassign-partitions --dir data --execute --reassignment-json-file plan.json)";

using Plan = std::vector<PartitionEntry>;

absl::Status CheckBrokers(Engine& engine, const std::string& what,
                          const std::vector<BrokerId>& ids) {
  if (ids.empty() || std::set(ids.begin(), ids.end()).size() != ids.size()) {
    return Invalid("%s needs one or more different brokers", what);
  }
  INLOG_ASSIGN_OR_RETURN(const auto described, DescribeBrokers(engine));
  const auto count = std::ssize(described);
  for (const BrokerId id : ids) {
    if (id < 1 || id > count)
      return Invalid("%s names broker %d; there are 1 to %d", what, id, count);
  }
  return absl::OkStatus();
}

// The brokers that the partition is moving to, or else those that it is on.
const std::vector<BrokerId>& HomesOf(const PartitionDescription& partition) {
  return partition.moving_to.empty() ? partition.replicas : partition.moving_to;
}

absl::StatusOr<Plan> CurrentPlan(Admin& admin, const std::optional<std::string>& name,
                                 bool only_moving) {
  INLOG_ASSIGN_OR_RETURN(const auto topics, DescribeTopics(admin, name));
  Plan plan;
  for (const TopicDescription& topic : topics) {
    for (const PartitionDescription& each : topic.partitions) {
      if (only_moving && each.moving_to.empty()) continue;
      plan.push_back({.partition = {topic.name, each.partition}, .replicas = HomesOf(each)});
    }
  }
  return plan;
}

class ReassignPartitionsCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "reassign-partitions",
        .summary = "Move replicas between brokers, or change their number",
        .flags =
            {
                DirectoryFlag(directory_),
                {"--generate", "", &generate_, "Print a plan that spreads topics over brokers"},
                {"--execute", "", &execute_, "Carry out a plan, and wait until it is complete"},
                {"--verify", "", &verify_, "Fail unless a plan is complete"},
                {"--list", "", &list_, "Print the moves under way"},
                {"--cancel", "", &cancel_, "Take back the unfinished moves of a plan or topic"},
                {"--reassignment-json-file", "FILE", &plan_file_, "The plan"},
                {"--topic", "NAME", &topic_, "Or one topic"},
                {"--partition", "N", &partition_, "... and one of its partitions"},
                {"--replicas", "1,2", &replicas_text_, "... and its new brokers, leader first"},
                {"--replication-factor", "N", &replication_factor_, "Or the topic's new count"},
                {"--broker-list", "1,2,3", &broker_list_, "The brokers to generate a plan for"},
                {"--topics-to-move-json-file", "FILE", &topics_file_,
                 "The topics to generate it for, in place of --topic"},
                format_.flag(),
            },
        .details = kReassignPartitionsDetails,
    };
  }

  absl::Status Prepare() override {
    const int plans = CountGiven(plan_file_, replicas_text_, replication_factor_);
    INLOG_RETURN_IF_ERROR(FirstMistake({
        {CountGiven(generate_, execute_, verify_, list_, cancel_) != 1,
         "give exactly one of --generate, --execute, --verify, --list and --cancel"},
        {cancel_ && (replicas_text_ || replication_factor_ || (!plan_file_ && !topic_)),
         "--cancel takes either --reassignment-json-file or --topic"},
        {(execute_ || verify_) && plans != 1,
         "give exactly one of --reassignment-json-file, --replicas and --replication-factor"},
        {(generate_ || list_) && plans > 0, "a plan needs --execute or --verify"},
        {replication_factor_ && !(execute_ && topic_),
         "--replication-factor needs --execute and --topic"},
        {replicas_text_ && !(topic_ && partition_), "--replicas needs --topic and --partition"},
        {partition_ && !replicas_text_ && !(cancel_ && topic_),
         "--partition needs --replicas, or --cancel and --topic"},
        {plan_file_ && topic_, "--reassignment-json-file takes the place of --topic"},
        {generate_ && (!broker_list_ || CountGiven(topic_, topics_file_) != 1),
         "--generate needs --broker-list, and either --topic or --topics-to-move-json-file"},
        {(broker_list_ || topics_file_) && !generate_,
         "--broker-list and --topics-to-move-json-file need --generate"},
    }));
    if (replicas_text_) {
      INLOG_ASSIGN_OR_RETURN(brokers_, ParseNumbers("--replicas", *replicas_text_));
    } else if (broker_list_) {
      INLOG_ASSIGN_OR_RETURN(brokers_, ParseNumbers("--broker-list", *broker_list_));
    }
    return absl::OkStatus();
  }

  absl::Status Run(Session& session) override {
    INLOG_ASSIGN_OR_RETURN(Engine* const engine, writes() ? session.Open(*directory_)
                                                          : session.OpenForReading(*directory_));
    if (generate_) return Generate(*engine);
    INLOG_ASSIGN_OR_RETURN(const Plan plan, MakePlan(*engine));
    if (writes()) INLOG_RETURN_IF_ERROR(AwaitInSync(*engine));
    return Report(engine->admin(), plan);
  }

 private:
  bool writes() const { return execute_ || cancel_; }

  absl::StatusOr<Plan> MakePlan(Engine& engine) const {
    if (cancel_) return Cancel(engine.admin());
    return execute_ ? Start(engine) : Load(engine);
  }

  // Assigns the partitions to the brokers in turn. Each keeps its number of replicas.
  absl::Status Generate(Engine& engine) const {
    INLOG_RETURN_IF_ERROR(CheckBrokers(engine, "--broker-list", brokers_));
    INLOG_ASSIGN_OR_RETURN(const std::vector<std::string> topics,
                           topics_file_ ? ReadTopicFile(*topics_file_) : std::vector{*topic_});
    Plan current;
    for (const std::string& topic : std::set(topics.begin(), topics.end())) {
      INLOG_ASSIGN_OR_RETURN(const Plan part, CurrentPlan(engine.admin(), topic, false));
      current.insert(current.end(), part.begin(), part.end());
    }
    Plan proposed = current;
    for (size_t turn = 0; turn < proposed.size(); ++turn) {
      std::vector<BrokerId>& replicas = proposed[turn].replicas;
      if (replicas.size() > brokers_.size()) {
        return Invalid("%s has %d replicas, more than --broker-list has brokers",
                       proposed[turn].partition.ToString(), replicas.size());
      }
      for (size_t i = 0; i < replicas.size(); ++i) {
        replicas[i] = brokers_[(turn + i) % brokers_.size()];
      }
    }
    PrintNote("Current partition replica assignment\n" + FormatPartitionFile(current) +
              "\n\nProposed partition reassignment configuration");
    return Print(FormatPartitionFile(proposed) + "\n");
  }

  // Checks the whole plan, so that a mistake moves nothing.
  absl::StatusOr<Plan> Load(Engine& engine) const {
    if (list_) return CurrentPlan(engine.admin(), topic_, /*only_moving=*/true);
    INLOG_ASSIGN_OR_RETURN(Plan plan, plan_file_ ? ReadPartitionFile(*plan_file_)
                                                 : Plan{{{*topic_, *partition_}, {}, brokers_}});
    INLOG_RETURN_IF_ERROR(DescribePartitions(engine.admin(), PartitionsOf(plan)).status());
    for (const PartitionEntry& entry : plan) {
      INLOG_RETURN_IF_ERROR(CheckBrokers(engine, entry.partition.ToString(), entry.replicas));
    }
    return plan;
  }

  absl::StatusOr<Plan> Start(Engine& engine) const {
    if (replication_factor_) {
      INLOG_RETURN_IF_ERROR(engine.admin().SetReplicationFactor(*topic_, *replication_factor_));
      return CurrentPlan(engine.admin(), topic_, /*only_moving=*/false);
    }
    INLOG_ASSIGN_OR_RETURN(Plan plan, Load(engine));
    for (const PartitionEntry& entry : plan) {
      INLOG_RETURN_IF_ERROR(engine.admin().MoveReplicas(entry.partition, entry.replicas));
    }
    return plan;
  }

  // Cancels the moves. Returns the partitions that were moving, with the replicas they return to.
  absl::StatusOr<Plan> Cancel(Admin& admin) const {
    absl::StatusOr<Plan> named = plan_file_ ? ReadPartitionFile(*plan_file_)
                                            : CurrentPlan(admin, topic_, /*only_moving=*/true);
    INLOG_RETURN_IF_ERROR(named.status());
    if (partition_) named = Plan{{{*topic_, *partition_}}};
    INLOG_ASSIGN_OR_RETURN(const auto before, DescribePartitions(admin, PartitionsOf(*named)));
    Plan back;
    for (size_t i = 0; i < before.size(); ++i) {
      if (before[i].moving_to.empty()) continue;
      back.push_back((*named)[i]);
      INLOG_RETURN_IF_ERROR(admin.CancelMove(back.back().partition));
    }
    if (back.empty()) PrintNote("None of these partitions is being moved.");
    INLOG_ASSIGN_OR_RETURN(const auto after, DescribePartitions(admin, PartitionsOf(back)));
    for (size_t i = 0; i < back.size(); ++i) back[i].replicas = HomesOf(after[i]);
    return back;
  }

  absl::Status Report(Admin& admin, const Plan& plan) const {
    INLOG_ASSIGN_OR_RETURN(const auto described, DescribePartitions(admin, PartitionsOf(plan)));
    Table table({"TOPIC", "PARTITION", "REPLICAS", "TARGET", "STATE"});
    int64_t unfinished = 0;
    for (size_t i = 0; i < plan.size(); ++i) {
      const PartitionDescription& now = described[i];
      const bool complete = now.moving_to.empty() && now.replicas == plan[i].replicas;
      const char* const otherwise = now.moving_to == plan[i].replicas ? "moving" : "different";
      unfinished += complete ? 0 : 1;
      table.Add({plan[i].partition.topic, now.partition, now.replicas, plan[i].replicas,
                 complete ? "complete" : otherwise});
    }
    INLOG_RETURN_IF_ERROR(table.Print(format_));
    if (unfinished == 0 || list_ || Interrupted()) return absl::OkStatus();
    return Invalid("%d of %d partitions are not where the plan says%s", unfinished, plan.size(),
                   writes() ? "; the moves go on once their brokers run" : "");
  }

  std::optional<std::string> directory_;
  bool generate_ = false;
  bool execute_ = false;
  bool verify_ = false;
  bool list_ = false;
  bool cancel_ = false;
  std::optional<std::string> plan_file_;
  std::optional<std::string> topic_;
  std::optional<int32_t> partition_;
  std::optional<std::string> replicas_text_;
  std::optional<int32_t> replication_factor_;
  std::optional<std::string> broker_list_;
  std::optional<std::string> topics_file_;
  Format format_;

  // From --replicas or --broker-list.
  std::vector<BrokerId> brokers_;
};

}  // namespace

std::unique_ptr<Command> NewReassignPartitionsCommand() {
  return std::make_unique<ReassignPartitionsCommand>();
}

}  // namespace inlog::cli
