#include "cli/session.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "cli/cluster_view.h"
#include "cli/errors.h"
#include "cli/interrupt.h"
#include "inlog/status.h"

namespace inlog::cli {
namespace {

absl::Status WithAdvice(const absl::Status& unopened, const std::string& directory) {
  const Reason reason = ReasonOf(unopened);
  std::error_code ignored;
  const bool lost =
      reason == Reason::kNotFound && std::filesystem::exists(directory + "/inlog.format", ignored);
  if (!lost && reason != Reason::kCorruption && reason != Reason::kNoMajority) return unopened;
  return {unopened.code(), std::string(unopened.message()) +
                               "\nIf a disk is missing, bring it back. Otherwise 'inlog repair' "
                               "can recover the metadata."};
}

// Whether the reader shows the records that the holder had in `topic`.
bool HasCaughtUp(Admin& reader, const TopicDescription& topic) {
  const absl::StatusOr<TopicDescription> seen = reader.DescribeTopic(topic.name);
  const auto reaches = [](const PartitionDescription& wanted, const PartitionDescription& shown) {
    return !wanted.leader || !shown.leader ||
           (shown.offsets.start >= wanted.offsets.start &&
            shown.offsets.end >= wanted.offsets.end && shown.stable_offset >= wanted.stable_offset);
  };
  return seen.ok() && seen->id == topic.id && seen->partitions.size() >= topic.partitions.size() &&
         std::equal(topic.partitions.begin(), topic.partitions.end(), seen->partitions.begin(),
                    reaches);
}

// The wait is limited, because a topic may have been deleted since the holder described it.
absl::Status AwaitTopics(Engine& reader, const std::vector<TopicDescription>& topics) {
  Scheduler& clock = reader.runtime();
  const Instant deadline = clock.Now() + absl::Seconds(5);
  for (const TopicDescription& topic : topics) {
    while (!HasCaughtUp(reader.admin(), topic) && clock.Now() < deadline && !Interrupted())
      INLOG_RETURN_IF_ERROR(clock.Sleep(absl::Milliseconds(5)));
  }
  return absl::OkStatus();
}

}  // namespace

bool AllowsNetworkFilesystem() {
  const char* value = std::getenv("INLOG_ALLOW_NETWORK_FILESYSTEM");
  return value != nullptr && std::string_view(value) == "1";
}

absl::StatusOr<Engine*> Session::Open(const std::string& directory, IfMissing if_missing) {
  if (Holds(directory)) return shell_->opened_.get();
  return OpenWith({.directory = directory, .create_if_missing = if_missing == IfMissing::kCreate});
}

absl::StatusOr<Engine*> Session::OpenForReading(const std::string& directory,
                                                absl::Duration patience) {
  if (Holds(directory)) {
    holder_ = {Holder::State::kAnswering, Engine::HolderOf(directory).value_or("")};
    return shell_->opened_.get();
  }
  INLOG_RETURN_IF_ERROR(Close());
  breaker_ = std::make_unique<WaitBreaker>(directory);
  HolderContact contact = ContactHolder(directory, patience);
  if (contact.engine == nullptr)
    INLOG_RETURN_IF_ERROR(OpenWith({.directory = directory, .read_only = true}).status());
  holder_ = std::move(contact.holder);
  if (contact.engine != nullptr) {
    opened_ = std::move(contact.engine);
    breaker_->NoteOpened();
  }
  return opened_.get();
}

absl::StatusOr<Engine*> Session::OpenReadOnly(const std::string& directory,
                                              const std::optional<std::string>& topic) {
  if (Holds(directory)) return shell_->opened_.get();
  std::vector<TopicDescription> topics;
  {
    const WaitBreaker breaker(directory);
    if (const auto holder = ContactHolder(directory, kHolderPatience).engine)
      topics = DescribeTopics(holder->admin(), topic).value_or(std::vector<TopicDescription>());
  }
  INLOG_ASSIGN_OR_RETURN(Engine* const reader,
                         OpenWith({.directory = directory, .read_only = true}));
  INLOG_RETURN_IF_ERROR(AwaitTopics(*reader, topics));
  return reader;
}

absl::Status Session::WithAdviceToWait(const absl::Status& unopened, const std::string& directory,
                                       bool alone) const {
  if (ReasonOf(unopened) != Reason::kDirectoryLocked) return unopened;
  // The library's own advice is for programmers.
  const std::optional<std::string> holder = Engine::HolderOf(directory);
  std::string message = holder ? absl::StrFormat("%s is locked: %s has it open", directory, *holder)
                               : std::string(unopened.message());
  message += alone ? "\nThis command needs the directory to itself."
                   : "\nCommands can write beside a service only if the service's code sets "
                     "EngineOptions::allow_attaching.";
  message += wait_ ? " Stop that process." : " Stop that process, or give --wait DURATION.";
  return {unopened.code(), message};
}

absl::Status Session::CheckNotHeld(const std::string& directory) const {
  if (!Holds(directory)) return absl::OkStatus();
  return absl::FailedPreconditionError("the shell holds " + held_directory_ +
                                       " open; run this command outside it");
}

absl::StatusOr<Engine*> Session::OpenWith(EngineOptions options) {
  INLOG_RETURN_IF_ERROR(CheckNotHeld(options.directory));
  INLOG_RETURN_IF_ERROR(Close());
  options.on_event = [warnings = warnings_](const Event& event) { warnings->Add(event); };
  // Closing waits until everything is synced, so sync often while the command runs.
  options.sync_interval = absl::Milliseconds(20);
  options.allow_network_filesystem = AllowsNetworkFilesystem();
  options.lock_timeout = wait_.value_or(absl::ZeroDuration());
  auto breaker = std::make_unique<WaitBreaker>(options.directory);
  absl::StatusOr<std::unique_ptr<Engine>> engine =
      options.read_only ? Engine::Open(options)
                        : Engine::OpenOrAttach(options, {.hands_over = true});
  if (!engine.ok()) {
    return WithAdviceToWait(WithAdvice(engine.status(), options.directory), options.directory,
                            /*alone=*/false);
  }
  // A read-only engine that is open never waits for the holder.
  breaker->NoteOpened();
  if (!options.read_only) breaker_ = std::move(breaker);
  opened_ = *std::move(engine);
  return opened_.get();
}

absl::Status Session::Close() {
  transactions_.clear();
  remote_.reset();
  holder_ = {};
  const std::unique_ptr<WaitBreaker> breaker = std::move(breaker_);
  const std::unique_ptr<Engine> engine = std::move(opened_);
  return engine ? engine->Close() : absl::OkStatus();
}

void Session::KeepTransaction(const std::string& id, std::unique_ptr<Producer> producer) {
  shell_->transactions_[id] = std::move(producer);
}

std::unique_ptr<Producer> Session::TakeTransaction(const std::string& directory,
                                                   const std::string& id) {
  if (!Holds(directory)) return nullptr;
  auto node = shell_->transactions_.extract(id);
  return node ? std::move(node.mapped()) : nullptr;
}

bool Session::Holds(const std::string& directory) const {
  std::error_code missing;
  return shell_ != nullptr && std::filesystem::equivalent(directory, held_directory_, missing);
}

}  // namespace inlog::cli
