#include <algorithm>

#include "cli/cluster_view.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/table.h"
#include "inlog/status.h"

namespace inlog::cli {
namespace {

constexpr char kTransactionsDetails[] =
    R"(--abort also ends a transaction of a running service. What a dead process left open is aborted by
the directory's holder, or by the next one.

Examples:
  inlog transactions --dir data --list
  inlog transactions --dir data --describe --transactional-id nightly-load)";

// Kafka's names for the states.
const char* NameOf(TransactionState state) {
  if (state == TransactionState::kOpen) return "Ongoing";
  return state == TransactionState::kCommitting ? "PrepareCommit" : "PrepareAbort";
}

class TransactionsCommand final : public Command {
 public:
  Usage usage() override {
    return {
        .name = "transactions",
        .summary = "List, describe or abort open transactions",
        .flags =
            {
                DirectoryFlag(directory_),
                {"--list", "", &list_, "Print the transactions that can hold up a reader"},
                {"--describe", "", &describe_, "... with their ages and partitions"},
                {"--abort", "", &abort_, "Abort one"},
                {"--begin", "", &begin_, "In the shell: open one, for produce to write to"},
                {"--commit", "", &commit_, "In the shell: commit it"},
                {"--transactional-id", "ID", &id_, "Which; --list and --describe default to all"},
                format_.flag(),
            },
        .details = kTransactionsDetails,
    };
  }

  absl::Status Prepare() override {
    const bool reads = list_ || describe_;
    return FirstMistake({
        {CountGiven(list_, describe_, abort_, begin_, commit_) != 1,
         "give exactly one of --list, --describe, --abort, --begin and --commit"},
        {!reads && !id_, "--transactional-id is required"},
        {!reads && format_.json(), "--format json needs --list or --describe"},
    });
  }

  absl::Status Run(Session& session) override {
    if (list_ || describe_) {
      INLOG_ASSIGN_OR_RETURN(Engine* const engine, session.OpenForReading(*directory_));
      return Show(*engine);
    }
    if (!abort_ && !session.Holds(*directory_)) {
      return Invalid("--begin and --commit work in 'inlog shell'; outside it, produce does both");
    }
    INLOG_ASSIGN_OR_RETURN(Engine* const engine, session.Open(*directory_));
    if (begin_) return Begin(*engine, session);
    const std::unique_ptr<Producer> producer = session.TakeTransaction(*directory_, *id_);
    if (abort_) return Abort(*engine, *directory_, session);
    return producer ? producer->CommitTransaction() : Invalid("%s has not begun", *id_);
  }

 private:
  absl::Status Abort(Engine& engine, const std::string& directory, const Session& session) const {
    const absl::Status aborted = engine.admin().AbortTransaction(*id_);
    // If the transaction's process died, opening the engine has aborted it, and its id is unknown.
    // The events of another process's engine can be of any age, so they do not count.
    const bool by_opening = ReasonOf(aborted) == Reason::kUnknownTransaction &&
                            !session.Holds(directory) && !AnotherProcessHolds(directory) &&
                            std::ranges::count(engine.RecentEvents(),
                                               Event::Kind::kTransactionAborted, &Event::kind) > 0;
    return by_opening ? Print("Aborted all that a dead process left open.\n") : aborted;
  }

  absl::Status Begin(Engine& engine, Session& session) const {
    if (std::unique_ptr<Producer> open = session.TakeTransaction(*directory_, *id_)) {
      session.KeepTransaction(*id_, std::move(open));
      return Invalid("%s has begun already", *id_);
    }
    INLOG_ASSIGN_OR_RETURN(std::unique_ptr<Producer> producer,
                           engine.NewProducer({.max_block = absl::InfiniteDuration(),
                                               .transactional_id = *id_,
                                               .transaction_timeout = absl::InfiniteDuration()}));
    INLOG_RETURN_IF_ERROR(producer->BeginTransaction());
    session.KeepTransaction(*id_, std::move(producer));
    return absl::OkStatus();
  }

  absl::Status Show(Engine& engine) const {
    INLOG_ASSIGN_OR_RETURN(const auto transactions, engine.admin().ListTransactions());
    std::vector<std::string> headings = {"TRANSACTIONAL-ID", "PRODUCER-ID", "STATE"};
    if (describe_) {
      headings.insert(headings.end(), {"PRODUCER-EPOCH", "TIMEOUT-MS", "START-TIME-MS",
                                       "DURATION-MS", "PARTITIONS"});
    }
    Table table(headings);
    const int64_t now_ms = engine.runtime().WallTimeMs();
    for (const TransactionDescription& each : transactions) {
      if (id_ && each.transactional_id != *id_) continue;
      const bool known = !each.transactional_id.empty();
      const bool times_out = known && each.timeout != absl::InfiniteDuration();
      const int64_t start_ms = absl::ToUnixMillis(each.start_time);
      std::vector<Cell> row = {UnknownIfEmpty(each.transactional_id),
                               each.producer_id,
                               NameOf(each.state),
                               each.producer_epoch,
                               times_out ? Cell(absl::ToInt64Milliseconds(each.timeout)) : Cell(),
                               known ? Cell(start_ms) : Cell(),
                               known ? Cell(now_ms - start_ms) : Cell(),
                               NamesOf(each.partitions)};
      row.resize(headings.size());
      table.Add(std::move(row));
    }
    if (describe_ && id_ && table.empty()) return Invalid("%s has no open transaction", *id_);
    return table.Print(format_);
  }

  std::optional<std::string> directory_;
  bool list_ = false;
  bool describe_ = false;
  bool abort_ = false;
  bool begin_ = false;
  bool commit_ = false;
  std::optional<std::string> id_;
  Format format_;
};

}  // namespace

std::unique_ptr<Command> NewTransactionsCommand() {
  return std::make_unique<TransactionsCommand>();
}

}  // namespace inlog::cli
