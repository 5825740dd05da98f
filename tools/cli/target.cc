#include "cli/target.h"

#include <cstdlib>

#include "absl/strings/str_format.h"
#include "cli/properties.h"
#include "inlog/kafka.h"

namespace inlog::cli {

Flag CommandConfigFlag(std::optional<std::string>& path) {
  return {"--command-config", "FILE", &path, "librdkafka's settings for Kafka, NAME=VALUE a line"};
}

absl::StatusOr<std::unique_ptr<Cluster>> ConnectToKafka(
    const std::string& servers, const std::optional<std::string>& command_config,
    [[maybe_unused]] bool lazy) {
  if (const char* const directory = std::getenv("INLOG_RUN_DIRECTORY");
      directory != nullptr && *directory != '\0') {
    return absl::FailedPreconditionError(absl::StrFormat(
        "cannot reach Kafka at %s under 'inlog run', where every address leads to %s; start this "
        "command outside it",
        servers, directory));
  }
  INLOG_ASSIGN_OR_RETURN(Settings settings,
                         command_config ? ReadPropertiesFile(*command_config) : Settings());
  settings["bootstrap.servers"] = servers;
#ifdef INLOG_HAS_KAFKA
  return kafka::Connect(settings, {.timeout = absl::Seconds(15), .lazy = lazy});
#else
  return absl::UnimplementedError("this inlog was built without librdkafka");
#endif
}

Flag Target::directory_flag() {
  Flag flag = DirectoryFlag(directory_);
  flag.required = false;
  return flag;
}

Flag Target::servers_flag() {
  return {"--bootstrap-server", "HOST:PORT", &servers_, "Or a Kafka cluster"};
}

absl::Status Target::Check() const {
  return FirstMistake(
      {{!directory_ && !servers_, "--dir is required, or --bootstrap-server"},
       {directory_ && servers_, "--bootstrap-server takes the place of --dir"},
       {command_config_ && !servers_, "--command-config needs --bootstrap-server"}});
}

absl::StatusOr<Cluster*> Target::Open(Session& session, IfMissing if_missing) const {
  if (directory_) return session.Open(*directory_, if_missing);
  INLOG_ASSIGN_OR_RETURN(auto cluster, ConnectToKafka(*servers_, command_config_, /*lazy=*/false));
  return session.Keep(std::move(cluster));
}

absl::StatusOr<Cluster*> Target::OpenForReading(Session& session) const {
  return directory_ ? absl::StatusOr<Cluster*>(session.OpenForReading(*directory_)) : Open(session);
}

absl::StatusOr<Cluster*> Target::OpenReadOnly(Session& session,
                                              const std::optional<std::string>& topic) const {
  if (directory_) return session.OpenReadOnly(*directory_, topic);
  return Open(session);
}

}  // namespace inlog::cli
