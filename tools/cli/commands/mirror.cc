#include "inlog/mirror.h"

#include <filesystem>

#include "absl/strings/str_format.h"
#include "cli/console.h"
#include "cli/stop_on_interrupt.h"
#include "cli/target.h"
#include "inlog/status.h"

namespace inlog::cli {
namespace {

constexpr char kMirrorDetails[] =
    R"(Each end is a directory, or kafka://HOST:PORT. It goes on from where a mirror of the same name
stopped, and retries for as long as a Kafka cluster is down.

Examples:
  inlog mirror --from data --to kafka://localhost:9092 --topic orders
  inlog mirror --from kafka://localhost:9092 --to data --topic orders --once --group billing)";

constexpr std::string_view kScheme = "kafka://";

class MirrorCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "mirror",
        .summary = "Copy a topic to another directory, or to or from Kafka",
        .flags =
            {
                {"--from", "END", &from_, "The source", /*required=*/true},
                {"--to", "END", &to_, "The target; a directory is made if need be",
                 /*required=*/true},
                {"--topic", "NAME", &topic_, "The topic", /*required=*/true},
                {"--target-topic", "NAME", &target_topic_,
                 "Its name on the target (default the same)"},
                {"--once", "", &options_.once, "Stop once caught up"},
                {"--exactly-once", "", &options_.exactly_once,
                 "Write in transactions, so that nothing is repeated"},
                {"--group", "NAME", &options_.groups,
                 "Carry this group's offsets over; may repeat"},
                {"--name", "NAME", &name_, "The mirror's own group (default mirror)"},
                {"--read-only", "", &read_only_,
                 "Commit nothing on the source, so it works beside any service"},
                {"--replication-factor", "N", &replication_factor_,
                 "For a new topic (default 3, or all brokers if fewer)"},
                CommandConfigFlag(command_config_),
                {"--from-config", "FILE", &from_config_, "The same, only for the source"},
                {"--to-config", "FILE", &to_config_, "The same, only for the target"},
            },
        .details = kMirrorDetails,
    };
  }

  absl::Status Prepare() override {
    options_.topic = *topic_;
    options_.target_topic = target_topic_.value_or(*topic_);
    options_.name = name_.value_or(options_.name);
    options_.commit_to_source = !read_only_;
    options_.replication_factor = replication_factor_.value_or(0);
    std::error_code missing;
    if (std::filesystem::equivalent(*from_, *to_, missing)) to_ = from_;
    const auto is_other_url = [](const std::string& end) {
      return end.find("://") != std::string::npos && !end.starts_with(kScheme);
    };
    return FirstMistake(
        {{*from_ == *to_ && options_.topic == options_.target_topic,
          "--from and --to are the same, so it needs another --target-topic"},
         {*from_ == kScheme || *to_ == kScheme || is_other_url(*from_) || is_other_url(*to_),
          "each end is a directory, or kafka://HOST:PORT"},
         {command_config_ && (from_config_ || to_config_),
          "--from-config and --to-config take the place of --command-config"},
         {command_config_ && *from_ != *to_ && from_->starts_with(kScheme) &&
              to_->starts_with(kScheme),
          "--command-config would send one cluster's credentials to the other; use --from-config "
          "and --to-config"},
         {from_config_ && !from_->starts_with(kScheme), "--from-config needs --from kafka://"},
         {to_config_ && !to_->starts_with(kScheme), "--to-config needs --to kafka://"}});
  }

  absl::Status Run(Session& session) override {
    Session far;
    far.set_wait(session.wait());
    INLOG_ASSIGN_OR_RETURN(Cluster* const source, Open(session, *from_, /*is_source=*/true));
    // Check that the topic exists before creating a directory for the target.
    if (const auto topic = source->admin().DescribeTopic(*topic_);
        ReasonOf(topic.status()) == Reason::kUnknownTopic)
      return topic.status();
    INLOG_ASSIGN_OR_RETURN(Cluster* const target, *from_ == *to_ && from_config_ == to_config_
                                                      ? source
                                                      : Open(far, *to_, /*is_source=*/false));
    options_.on_problem = [&](const absl::Status& problem) {
      session.warnings().Add({.message = std::string(problem.message())});
    };
    Mirror mirror(*source, *target, options_);
    absl::Status ran = RunUntilInterrupted(
        source->runtime(), [&] { return mirror.Run(); }, [&] { mirror.Stop(); });
    ran.Update(far.Close());
    far.warnings().Flush(ran);
    ran.Update(Print(absl::StrFormat("Copied %d records.\n", mirror.records_copied())));
    return ran;
  }

 private:
  absl::StatusOr<Cluster*> Open(Session& session, const std::string& end, bool is_source) const {
    if (end.starts_with(kScheme)) {
      const std::optional<std::string>& own = is_source ? from_config_ : to_config_;
      INLOG_ASSIGN_OR_RETURN(
          auto cluster,
          ConnectToKafka(end.substr(kScheme.size()), own ? own : command_config_, /*lazy=*/true));
      return session.Keep(std::move(cluster));
    }
    if (is_source && read_only_ && *from_ != *to_) return session.OpenReadOnly(end, topic_);
    return session.Open(end, is_source ? IfMissing::kFail : IfMissing::kCreate);
  }

  std::optional<std::string> from_;
  std::optional<std::string> to_;
  std::optional<std::string> topic_;
  std::optional<std::string> target_topic_;
  std::optional<std::string> name_;
  std::optional<std::string> command_config_;
  std::optional<std::string> from_config_;
  std::optional<std::string> to_config_;
  std::optional<int32_t> replication_factor_;
  bool read_only_ = false;
  MirrorOptions options_;
};

}  // namespace

std::unique_ptr<Command> NewMirrorCommand() { return std::make_unique<MirrorCommand>(); }

}  // namespace inlog::cli
