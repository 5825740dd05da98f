// Reading the committed rows of stores from other threads.
#include <algorithm>

#include "streams/application_state.h"
#include "streams/rows.h"

namespace inlog::streams::internal {
namespace {

using Windows = std::map<Window, std::string>;

// Keys without their tags, and stored values.
using FoundRows = std::vector<std::pair<std::string, std::string>>;

struct Span {
  int64_t from_ms;
  int64_t to_ms;
};

// Unset if the range is empty.
absl::StatusOr<std::optional<std::string>> FirstKey(Store& store, const KeyRange& range) {
  std::optional<std::string> first;
  INLOG_RETURN_IF_ERROR(store.ScanRange(range, [&](std::string_view key, std::string_view) {
    first = key;
    return false;
  }));
  return first;
}

absl::Status Collect(Store& store, char tag, std::string_view key, Window window, Windows& found) {
  INLOG_ASSIGN_OR_RETURN(std::optional<std::string> row,
                         store.Get(RowWriter().Start(tag).EndAndStart(window).Bytes(key).str()));
  if (row) found[window] = *std::move(row);
  return absl::OkStatus();
}

// These two functions read open windows before closed ones, so that they do not miss a window that
// closes between the reads.
absl::Status FindTimeWindows(Store& store, std::string_view key, Span span, Windows& found) {
  for (const char tag : {kOpenTag, kClosedTag}) {
    // Jump from the rows of one window to those of the next, whatever their keys.
    for (int64_t after = span.from_ms;;) {
      INLOG_ASSIGN_OR_RETURN(
          const std::optional<std::string> row,
          FirstKey(store, RestOfTag(RowWriter().Start(tag).Number(after + 1).Take())));
      if (!row) break;
      const Window window = RowReader(*row).Skip(1).EndAndStart();
      if (window.start_ms > span.to_ms) break;
      INLOG_RETURN_IF_ERROR(Collect(store, tag, key, window, found));
      after = window.end_ms;
    }
  }
  return absl::OkStatus();
}

absl::Status FindSessions(Store& store, std::string_view key, Span span, Windows& found) {
  const std::string prefix = RowWriter().Start(kKeyTag).Sized(key).Take();
  KeyRange range = KeyRange::WithPrefix(prefix);
  range.first = RowWriter().Bytes(prefix).Number(span.from_ms).Take();
  const auto list = [&](std::vector<Window>& windows) {
    return store.ScanRange(range, [&](std::string_view row, std::string_view /*value*/) {
      const Window window = RowReader(row).Skip(prefix.size()).EndAndStart();
      if (window.start_ms <= span.to_ms) windows.push_back(window);
      return true;
    });
  };
  // A commit between the two reads can replace a session with one that has other bounds. The
  // sessions are then listed again.
  std::vector<Window> windows;
  std::vector<Window> tried;
  do {
    tried = std::exchange(windows, {});
    INLOG_RETURN_IF_ERROR(list(windows));
    found.clear();
    for (const Window window : windows) {
      INLOG_RETURN_IF_ERROR(Collect(store, kOpenTag, key, window, found));
      if (!found.contains(window))
        INLOG_RETURN_IF_ERROR(Collect(store, kClosedTag, key, window, found));
    }
  } while (found.size() < windows.size() && windows != tried);
  return absl::OkStatus();
}

// Adds the first `limit` windows in `span`, sorted. A window that closes between the two scans is
// found twice, and the later value counts.
absl::Status FindAllWindows(Store& store, Layout layout, Span span, size_t limit,
                            FoundRows& found) {
  // A time window does not cover its end. All have one size, so they are also sorted by start.
  const bool timed = layout == Layout::kTimeWindows;
  std::map<std::string, std::string> rows;
  for (const char tag : {kOpenTag, kClosedTag}) {
    size_t count = 0;
    const KeyRange range =
        RestOfTag(RowWriter().Start(tag).Number(span.from_ms + (timed ? 1 : 0)).Take());
    INLOG_RETURN_IF_ERROR(store.ScanRange(range, [&](std::string_view key, std::string_view value) {
      if (RowReader(key).Skip(1).EndAndStart().start_ms > span.to_ms) return !timed;
      rows[std::string(key.substr(1))] = value;
      return ++count < limit;
    }));
  }
  for (auto& [key, value] : rows) found.emplace_back(key, std::move(value));
  return absl::OkStatus();
}

// Answers queries on one store, from the partitions that this instance's threads have published.
class StoreQuery final : public Query {
 public:
  StoreQuery(std::shared_ptr<const ApplicationContext> shared, const StoreSpec& spec,
             int32_t partitions, std::optional<int32_t> only)
      : shared_(std::move(shared)), spec_(spec), partitions_(partitions), only_(only) {}

  absl::Status Get(const void* key, const RowVisitor& visit) const override {
    return Search(key, [&](Store& store, const std::string& bytes) -> absl::StatusOr<bool> {
      INLOG_ASSIGN_OR_RETURN(const std::optional<std::string> row,
                             store.Get(RowWriter().Start(kKeyTag).Bytes(bytes).str()));
      if (!row) return false;
      const Codec values = *spec_.values;
      INLOG_RETURN_IF_ERROR(Catch([&] { visit(key, values.decode(RowValue::Parse(*row).bytes)); }));
      return true;
    });
  }

  absl::Status Range(const void* first, const void* last, size_t limit,
                     const RowVisitor& visit) const override {
    KeyRange range;
    INLOG_RETURN_IF_ERROR(Catch([&] { range = KeysBetween(Codec(*spec_.keys), first, last); }));
    return VisitRange(range, limit, visit);
  }

  absl::Status Prefix(std::string_view prefix, size_t limit,
                      const RowVisitor& visit) const override {
    return VisitRange(KeyRange::WithPrefix(kKeyTag + std::string(prefix)), limit, visit);
  }

  absl::Status FetchAll(int64_t from_ms, int64_t to_ms, size_t limit,
                        const WindowVisitor& visit) const override {
    const Span span{std::clamp<int64_t>(from_ms, 0, 4 * kMillisMax), to_ms};
    INLOG_ASSIGN_OR_RETURN(const FoundRows rows, Gather(limit, [&](Store& store, FoundRows& found) {
                             return from_ms > to_ms
                                        ? absl::OkStatus()
                                        : FindAllWindows(store, spec_.layout, span, limit, found);
                           }));
    const Codec keys = *spec_.keys;
    const Codec values = *spec_.values;
    return Catch([&] {
      for (const auto& [row, value] : rows) {
        RowReader key(row);
        const Window window = key.EndAndStart();
        visit(keys.decode(key.rest()), window, values.decode(RowValue::Parse(value).bytes));
      }
    });
  }

  absl::Status Fetch(const void* key, int64_t from_ms, int64_t to_ms,
                     const WindowVisitor& visit) const override {
    const Span span{std::clamp<int64_t>(from_ms, 0, 4 * kMillisMax), to_ms};
    Windows found;
    INLOG_RETURN_IF_ERROR(
        Search(key, [&](Store& store, const std::string& bytes) -> absl::StatusOr<bool> {
          if (from_ms > to_ms) return true;
          const auto find = spec_.layout == Layout::kSessions ? FindSessions : FindTimeWindows;
          INLOG_RETURN_IF_ERROR(find(store, bytes, span, found));
          return !found.empty();
        }));
    const Codec values = *spec_.values;
    return Catch([&] {
      for (const auto& [window, row] : found)
        visit(key, window, values.decode(RowValue::Parse(row).bytes));
    });
  }

 private:
  absl::StatusOr<std::shared_ptr<Store>> Need(int32_t partition) const {
    INLOG_RETURN_IF_ERROR(shared_->creator.Check());
    if (std::shared_ptr<Store> store = shared_->state.FindStore(spec_.name, partition))
      return store;
    return Error(Reason::kNotAssigned, "this instance is not running partition %d of the store %s",
                 partition, Quote(spec_.name));
  }

  // The first `limit` rows of all partitions. `find` adds one partition's rows, sorted.
  template <typename Find>
  absl::StatusOr<FoundRows> Gather(size_t limit, const Find& find) const {
    FoundRows rows;
    const int32_t end = only_ ? *only_ + 1 : partitions_;
    for (int32_t partition = only_.value_or(0); partition < end; ++partition) {
      INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<Store> store, Need(partition));
      const ptrdiff_t before = std::ssize(rows);
      INLOG_RETURN_IF_ERROR(find(*store, rows));
      std::inplace_merge(rows.begin(), rows.begin() + before, rows.end());
      rows.resize(std::min(rows.size(), limit));
    }
    return rows;
  }

  absl::Status VisitRange(const KeyRange& range, size_t limit, const RowVisitor& visit) const {
    const auto find = [&](Store& store, FoundRows& found) {
      size_t count = 0;
      return store.ScanRange(range, [&](std::string_view key, std::string_view value) {
        found.emplace_back(key.substr(1), value);
        return ++count < limit;
      });
    };
    INLOG_ASSIGN_OR_RETURN(const FoundRows rows, Gather(limit, find));
    const Codec keys = *spec_.keys;
    const Codec values = *spec_.values;
    return Catch([&] {
      for (const auto& [key, value] : rows)
        visit(keys.decode(key), values.decode(RowValue::Parse(value).bytes));
    });
  }

  // Calls `look` on the key's own partition, and then on others until it returns true.
  template <typename Look>
  absl::Status Search(const void* key, const Look& look) const {
    std::string bytes;
    INLOG_RETURN_IF_ERROR(Catch([&] { bytes = BytesOf(Codec(*spec_.keys), key); }));
    const int32_t home = only_.value_or(PartitionForKey(bytes, partitions_));
    INLOG_ASSIGN_OR_RETURN(std::shared_ptr<Store> store, Need(home));
    INLOG_ASSIGN_OR_RETURN(bool found, look(*store, bytes));
    for (int32_t other = 0; other < partitions_ && !found && !only_; ++other) {
      store = other != home ? shared_->state.FindStore(spec_.name, other) : nullptr;
      if (store == nullptr) continue;
      INLOG_ASSIGN_OR_RETURN(found, look(*store, bytes));
    }
    return absl::OkStatus();
  }

  const std::shared_ptr<const ApplicationContext> shared_;
  const StoreSpec& spec_;
  const int32_t partitions_;
  const std::optional<int32_t> only_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const Query>> MakeQuery(
    std::shared_ptr<const ApplicationContext> shared, const Application::Wanted& wanted) {
  INLOG_RETURN_IF_ERROR(shared->creator.Check());
  const auto refuse = [&](const char* why) {
    return Error(Reason::kInvalidArgument, "the store %s %s", Quote(wanted.store), why);
  };
  const Plan& plan = shared->plan;
  const auto part = std::ranges::find_if(plan.subtopologies, [&](const Subtopology& candidate) {
    return std::ranges::count(candidate.stores, wanted.store) > 0;
  });
  const bool is_global = plan.graph.global_tables.contains(wanted.store);
  if (part == plan.subtopologies.end() && !is_global)
    return refuse("is used by no operator of the topology");
  const StoreSpec& spec = plan.graph.stores.find(wanted.store)->second;
  if (spec.layout == Layout::kPrivate)
    return refuse("belongs to a join or to Suppress, and cannot be queried");
  if (wanted.windows != (spec.layout != Layout::kKeyValue))
    return refuse(wanted.windows ? "has no windows; use QueryStore"
                                 : "has windows; use QueryWindows");
  if (*spec.keys->type != wanted.key || *spec.values->type != wanted.value)
    return refuse("has other types of key or value");
  const int32_t partitions = is_global ? 1 : part->tasks;
  if (wanted.partition && (*wanted.partition < 0 || *wanted.partition >= partitions))
    return refuse("has no such partition");
  return std::make_shared<const StoreQuery>(std::move(shared), spec, partitions, wanted.partition);
}

}  // namespace inlog::streams::internal
