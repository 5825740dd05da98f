#include <map>

#include "cli/cluster_view.h"
#include "cli/command.h"
#include "cli/table.h"
#include "cli/text.h"

namespace inlog::cli {
namespace {

constexpr char kBrokersDetails[] =
    R"(Each action waits for replicas to catch up, then lists the brokers. A stop lasts only while
the same process holds the directory: a service, another command or the shell.

Examples:
  inlog brokers --dir data --list
  inlog brokers --dir data --add --broker-dir /mnt/d/log
  inlog brokers --dir data --rebuild 2 --broker-dir /mnt/new/log)";

class BrokersCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "brokers",
        .summary = "List, add, rebuild, stop or start brokers",
        .flags =
            {
                DirectoryFlag(directory_),
                {"--list", "", &list_, "Print each broker's state and load"},
                {"--add", "", &add_, "Add an empty broker"},
                {"--rebuild", "ID", &rebuild_, "Fill a broker whose disk was lost from the others"},
                {"--broker-dir", "DIR", &broker_directory_, "An empty directory for either"},
                {"--stop", "ID", &stop_, "Hand a running broker's partitions over"},
                {"--start", "ID", &start_, "Bring it back"},
                format_.flag(),
            },
        .details = kBrokersDetails,
    };
  }

  absl::Status Prepare() override {
    return FirstMistake({
        {CountGiven(list_, add_, rebuild_, stop_, start_) != 1,
         "give exactly one of --list, --add, --rebuild, --stop and --start"},
        {broker_directory_ && !add_ && !rebuild_, "--broker-dir needs --add or --rebuild"},
    });
  }

  absl::Status Run(Session& session) override {
    if ((stop_ || start_) && !session.Holds(*directory_) && !Engine::HolderOf(*directory_)) {
      return Invalid(
          "--stop and --start work beside a process that holds the directory, or in 'inlog shell': "
          "every broker starts when a directory is opened");
    }
    INLOG_ASSIGN_OR_RETURN(Engine* const engine,
                           list_ ? session.OpenForReading(*directory_) : session.Open(*directory_));
    if (!list_) {
      INLOG_RETURN_IF_ERROR(Act(*engine));
      INLOG_RETURN_IF_ERROR(AwaitInSync(*engine));
    }
    return List(*engine);
  }

 private:
  absl::Status Act(Engine& engine) const {
    if (stop_) return engine.StopBroker(*stop_);
    if (start_) return engine.StartBroker(*start_);
    if (rebuild_) return engine.RebuildBroker(*rebuild_, broker_directory_.value_or(""));
    return engine.AddBroker(broker_directory_.value_or("")).status();
  }

  absl::Status List(Engine& engine) const {
    INLOG_ASSIGN_OR_RETURN(const auto topics, DescribeTopics(engine.admin()));
    std::map<BrokerId, BrokerLoad> loads = LoadsOf(topics);
    Table table({"BROKER", "STATE", "LEADERS", "REPLICAS", "IN-SYNC", "DIRECTORY", "PROBLEM"});
    INLOG_ASSIGN_OR_RETURN(const auto brokers, DescribeBrokers(engine));
    for (const BrokerDescription& broker : brokers) {
      const BrokerLoad& load = loads[broker.id];
      table.Add({broker.id, broker.status.ok() ? "running" : "offline", load.leaders, load.replicas,
                 load.in_sync, format_.json() ? broker.directory : ShortPath(broker.directory),
                 UnknownIfEmpty(std::string(broker.status.message()))});
    }
    return table.Print(format_);
  }

  std::optional<std::string> directory_;
  bool list_ = false;
  bool add_ = false;
  std::optional<int32_t> rebuild_;
  std::optional<std::string> broker_directory_;
  std::optional<int32_t> stop_;
  std::optional<int32_t> start_;
  Format format_;
};

}  // namespace

std::unique_ptr<Command> NewBrokersCommand() { return std::make_unique<BrokersCommand>(); }

}  // namespace inlog::cli
