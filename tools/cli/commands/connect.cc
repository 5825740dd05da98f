#include <algorithm>
#include <set>

#include "cli/command.h"
#include "cli/connect/worker.h"
#include "cli/console.h"
#include "cli/table.h"
#include "cli/target.h"

namespace inlog::cli {
namespace {

constexpr char kConnectDetails[] =
    R"(Each file has the settings of one connector, one NAME=VALUE a line:
  name=...  connector.class=FileStreamSource  file=PATH_OR_PATTERN  topic=...
  name=...  connector.class=FileStreamSink    file=PATH  topics=A,B
  name=...  connector.class=SqliteSource      database=PATH  table=...  rising.column=...  topic=...
  name=...  connector.class=SqliteSink        database=PATH  table=...  topics=A,B
docs/connectors.md has the other settings.

Examples:
  inlog connect --dir data connect-file-source.properties connect-file-sink.properties
  inlog connect --dir data --once orders.properties
  inlog connect --dir data --describe orders.properties)";

class ConnectCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "connect",
        .summary = "Run connectors between topics and files or SQLite",
        .flags =
            {
                target_.directory_flag(),
                target_.servers_flag(),
                target_.config_flag(),
                {"--once", "", &once_, "Stop once all have caught up"},
                {"--describe", "", &describe_, "Only print their positions"},
                {"--reset", "", &reset_, "Only make them start from the beginning next time"},
                format_.flag(),
                {"files", "FILE", &paths_, "A connector's properties", /*required=*/true},
            },
        .details = kConnectDetails,
    };
  }

  absl::Status Prepare() override {
    INLOG_RETURN_IF_ERROR(target_.Check());
    return FirstMistake({
        {CountGiven(once_, describe_, reset_) > 1,
         "give at most one of --once, --describe and --reset"},
        {format_.json() && !describe_, "--format json needs --describe"},
    });
  }

  absl::Status Run(Session& session) override {
    // In the shell, the next command has to wait for this one.
    const bool once = once_ || session.Holds(target_.directory());
    std::vector<ConnectorFile> files;
    std::set<std::string> names;
    for (const std::string& path : paths_) {
      INLOG_ASSIGN_OR_RETURN(files.emplace_back(), ReadConnectorFile(path, once));
      if (!names.insert(files.back().name).second)
        return Invalid("%s: an earlier file has the name '%s' too", path, files.back().name);
    }
    if (describe_) return Describe(files, session);
    if (reset_) return Reset(files, session);
    const bool has_source = std::ranges::any_of(
        files, [](const ConnectorFile& file) { return file.source != nullptr; });
    INLOG_ASSIGN_OR_RETURN(
        Cluster* const cluster,
        target_.Open(session, has_source ? IfMissing::kCreate : IfMissing::kFail));
    return ConnectWorker(*cluster, once).Run(std::move(files));
  }

 private:
  absl::Status Describe(const std::vector<ConnectorFile>& files, Session& session) const {
    INLOG_ASSIGN_OR_RETURN(Cluster* const cluster, target_.OpenForReading(session));
    Table table({"CONNECTOR", "PARTITION", "POSITION"});
    for (const ConnectorFile& file : files) {
      std::map<std::string, std::string> positions;
      if (file.source != nullptr) {
        INLOG_ASSIGN_OR_RETURN(positions, connect::DescribeSource(*cluster, file.name));
      } else {
        INLOG_ASSIGN_OR_RETURN(const auto offsets,
                               connect::DescribeSink(*cluster, *file.sink, file.name));
        for (const auto& [partition, offset] : offsets)
          positions[partition.ToString()] = std::to_string(offset);
      }
      if (positions.empty()) table.Add({file.name, Cell(), Cell()});
      for (const auto& [partition, position] : positions)
        table.Add({file.name, partition, position});
    }
    return table.Print(format_);
  }

  absl::Status Reset(const std::vector<ConnectorFile>& files, Session& session) const {
    INLOG_ASSIGN_OR_RETURN(Cluster* const cluster, target_.Open(session));
    for (const ConnectorFile& file : files) {
      INLOG_RETURN_IF_ERROR(file.source != nullptr
                                ? connect::ResetSource(*cluster, file.name)
                                : connect::ResetSink(*cluster, *file.sink, file.name));
      INLOG_RETURN_IF_ERROR(Print("Reset connector " + file.name + ".\n"));
    }
    return absl::OkStatus();
  }

  Target target_;
  bool once_ = false;
  bool describe_ = false;
  bool reset_ = false;
  Format format_;
  std::vector<std::string> paths_;
};

}  // namespace

std::unique_ptr<Command> NewConnectCommand() { return std::make_unique<ConnectCommand>(); }

}  // namespace inlog::cli
