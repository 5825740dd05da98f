#include <sys/resource.h>

#include "cli/console.h"
#include "cli/long_work.h"
#include "cli/text.h"

namespace inlog::cli {
namespace {

constexpr char kBackupDetails[] =
    R"(It works while a service has the directory open. The copy has the topics, committed offsets and
transactions of one moment. Opening it for writing is the restore.

If --to holds an earlier backup of the same cluster, the new backup replaces it and copies only what
has changed. The earlier backup stays whole until the new one is complete.

Example:
  inlog backup --dir data --to /backups/monday
  inlog topics --dir /backups/monday --describe)";

// The more segments the backup can hold open, the fewer it can lose to retention.
void AllowAllDescriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

class BackupCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "backup",
        .summary = "Make a consistent copy of a directory",
        .flags =
            {
                DirectoryFlag(directory_),
                {"--to", "DIR", &to_, "Where the copy goes: missing, empty, or an earlier backup",
                 /*required=*/true},
            },
        .details = kBackupDetails,
    };
  }

  absl::Status Prepare() override { return absl::OkStatus(); }

  absl::Status Run(Session& session) override {
    AllowAllDescriptors();
    INLOG_ASSIGN_OR_RETURN(Engine* const engine, session.OpenReadOnly(*directory_));
    {
      ProgressBar bar("Copying");
      INLOG_RETURN_IF_ERROR(engine->Backup(*to_, ShowOn(bar)));
    }
    return Print(Printable("Backed up " + *directory_ + " to " + *to_ + ".\n"));
  }

 private:
  std::optional<std::string> directory_;
  std::optional<std::string> to_;
};

}  // namespace

std::unique_ptr<Command> NewBackupCommand() { return std::make_unique<BackupCommand>(); }

}  // namespace inlog::cli
