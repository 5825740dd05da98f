#include "bench/site.h"

#include <exception>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "bench/holder_process.h"
#include "bench/machine.h"
#include "bench/trial.h"
#include "cli/console.h"
#include "cli/target.h"

namespace inlog::load {

std::vector<cli::Flag> Site::flags() {
  cli::Flag config = cli::CommandConfigFlag(command_config_);
  config.name += ",--producer.config,--consumer.config";
  return {
      {"--dir", "DIR", &directory_, "Where it makes a directory of its own (default .)"},
      {"--attached", "", &attached_, "A second process holds that directory"},
      {"--bootstrap-server", "HOST:PORT", &servers_, "Or a Kafka cluster, for topics of its own"},
      config,
      {"--topic", "PREFIX", &topic_, "How the names of its topics start (default inlog-bench)"},
  };
}

absl::Status Site::Prepare(const std::optional<std::string>& servers) {
  INLOG_RETURN_IF_ERROR(cli::FirstMistake({
      {servers && servers_, "the property bootstrap.servers takes the place of --bootstrap-server"},
      {servers == "", "the property bootstrap.servers must not be empty"},
  }));
  if (servers) servers_ = servers;
  if (topic_) INLOG_RETURN_IF_ERROR(ValidateTopicSpec({.name = *topic_}));
  return cli::FirstMistake({
      {directory_ && servers_, "--bootstrap-server takes the place of --dir"},
      {attached_ && servers_, "--attached does not go with --bootstrap-server"},
      {command_config_ && !servers_, "--command-config needs --bootstrap-server"},
      {topic_ && topic_->size() > 200, "--topic has at most 200 characters"},
  });
}

std::map<std::string, std::string> Site::Describe() const {
  std::error_code ignored;
  const std::string place =
      std::filesystem::canonical(parent(), ignored).string() +
      (IsInMemory(parent()) ? ", which is in memory: no disk is measured" : "");
  const std::string inlog =
      attached_ ? "inlog " INLOG_VERSION ", attached," : "inlog " INLOG_VERSION;
  return {{"machine", DescribeMachine()},
          {"target", servers_ ? "Kafka at " + *servers_ : inlog + " in " + place},
          {"time", absl::FormatTime("%Y-%m-%d %H:%M:%S UTC", absl::Now(), absl::UTCTimeZone())}};
}

absl::StatusOr<Result> Site::Run(Workload workload, Watcher& watcher, cli::Session& session) const
    try {
  if (topic_) workload.topic.name = *topic_;
  if (servers_) {
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Cluster> kafka,
                           cli::ConnectToKafka(*servers_, command_config_, /*lazy=*/false));
    return RunTrial(*kafka, std::move(workload), watcher, {});
  }
  INLOG_ASSIGN_OR_RETURN(const std::string directory, MakeScratchDirectory(parent()));
  const absl::Cleanup remove_directory = [&] {
    std::error_code error;
    std::filesystem::remove_all(directory, error);
    if (error) cli::PrintNote("cannot remove " + directory + ": " + error.message());
  };
  // Open a separate engine, because the session does not use the library's default options.
  const EngineOptions options{
      .directory = directory,
      .on_event = [&](const Event& event) { session.warnings().Add(event); },
      .brokers = workload.topic.replication_factor};
  std::unique_ptr<HolderProcess> holder;
  if (attached_) {
    INLOG_ASSIGN_OR_RETURN(holder, HolderProcess::Start(options));
  }
  INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Engine> engine,
                         attached_ ? holder->Attach() : Engine::Open(options));
  return RunTrial(*engine, std::move(workload), watcher, {.directory = directory});
} catch (const std::exception& error) {
  // Too many threads or too little memory. Catching it lets the directory be removed.
  return absl::ResourceExhaustedError(std::string("cannot run the workload: ") + error.what());
}

}  // namespace inlog::load
