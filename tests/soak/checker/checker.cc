#include "checker.h"

#include <algorithm>
#include <sstream>
#include <stdexcept>

namespace soak_checker {
namespace {

constexpr int64_t kSeries = 1'000'000'000;

template <typename... Words>
void Require(bool holds, const Words&... otherwise) {
  if (holds) return;
  std::ostringstream text;
  ((text << ' ' << otherwise), ...);
  throw std::runtime_error(text.str().substr(1));
}

template <typename T = int64_t>
T Next(std::istream& words) {
  T word{};
  Require(static_cast<bool>(words >> word), "the line is malformed");
  return word;
}

// Whether a value above `value` was told before `moment`.
bool WasPassed(const std::map<int64_t, int64_t>& marks, int64_t value, int64_t moment) {
  return std::any_of(marks.upper_bound(value), marks.end(),
                     [&](const auto& mark) { return mark.second < moment; });
}

// The listener and the share group give such an order up.
bool IsPoison(int64_t id) { return id % 37 == 36; }

}  // namespace

void Checker::Hear(const std::string& line) {
  ++now_;
  std::istringstream words(line);
  const auto what = Next<std::string>(words);
  if (what == "write" || what == "acknowledged" || what == "refused") {
    HearOfWrite(what, words);
  } else if (what == "placed" || what == "read" || what == "has") {
    HearOfRecord(what, words);
  } else if (what == "bid" || what == "won" || what == "count") {
    HearOfCounter(what, words);
  } else if (what == "look") {
    looks_[Next<std::string>(words)] = now_;
  } else if (what == "committed") {
    const Place place = ReadPlace(words);
    PartitionAt(place).commits.emplace(place.offset, now_);
  } else if (what == "starts") {
    const auto who = Next<std::string>(words);
    CheckView(who, ReadPlace(words));
  } else if (what == "handled") {
    const Id id = Next(words);
    CheckMayBeVisible("orders", id);
    handled_.insert(id);
  } else if (what == "sunk") {
    Topic& topic = topics_[Next<std::string>(words)];
    topic.sunk.push_back(Next(words));
  } else if (what == "disk") {
    disk_bytes_ = Next(words);
    disk_bytes_peak_ = std::max(disk_bytes_peak_, disk_bytes_);
    Require(disk_bytes_ <= Next(words), "the directory has outgrown its limit");
  } else if (what == "note") {
    ++notes_[Next<std::string>(words)];
  } else if (what == "end") {
    for (const char* name : {"orders", "lines", "rows"}) CheckWrites(name);
    CheckOrdersWereProcessed();
    for (const char* name : {"lines", "rows"}) CheckSink(name);
    ended_ = true;
  } else {
    Require(what == "progress", "a process reports a fault");
  }
}

std::string Checker::Counts() const {
  std::ostringstream text;
  text << "disk " << (disk_bytes_ >> 20) << " MiB, at most " << (disk_bytes_peak_ >> 20);
  for (const auto& [name, topic] : topics_) text << ", " << name << ' ' << topic.stored.size();
  size_t wins = 0;
  for (const auto& [key, counter] : counters_) wins += counter.wins.size();
  text << ", handled " << handled_.size() << ", won-bids " << wins;
  for (const auto& [word, count] : notes_) text << ", " << word << ' ' << count;
  return text.str();
}

Checker::Place Checker::ReadPlace(std::istream& words) {
  return {Next<std::string>(words), Next(words), Next(words)};
}

Checker::Partition& Checker::PartitionAt(const Place& place) {
  return topics_[place.topic].partitions[place.partition];
}

void Checker::HearOfWrite(const std::string& what, std::istream& words) {
  Topic& topic = topics_[Next<std::string>(words)];
  Write& write = topic.writes[Next(words)];
  if (what == "write") write.count = Next(words);
  if (what == "acknowledged") write.acknowledged = now_;
  if (what == "refused") write.refused = true;
}

void Checker::HearOfRecord(const std::string& what, std::istream& words) {
  const std::string who = what == "placed" ? "" : Next<std::string>(words);
  const Place place = ReadPlace(words);
  const Id id = Next(words);
  NoteRecord(place, id);
  if (what == "has") shown_[who].insert(place.offset);
  if (what != "read") return;
  Require(!WasPassed(PartitionAt(place).commits, place.offset, looks_.at(who)),
          "the group got a record below its commit");
  topics_[place.topic].audited.insert(id);
}

void Checker::HearOfCounter(const std::string& what, std::istream& words) {
  const Moment look = what == "count" ? looks_.at(Next<std::string>(words)) : 0;
  Counter& counter = counters_[Next(words)];
  const int64_t count = Next(words);
  if (what == "bid") {
    counter.highest_bid = std::max(counter.highest_bid, count);
  } else if (what == "won") {
    Require(counter.wins.emplace(count, now_).second, "two conditional appends won one race");
  } else {
    Require(count <= counter.highest_bid, "nobody wrote this count");
    Require(!WasPassed(counter.wins, count, look), "a read by key missed an acknowledged count");
  }
}

void Checker::CheckMayBeVisible(const std::string& topic, Id id) {
  const std::map<Id, Write>& writes = topics_[topic].writes;
  auto write = writes.upper_bound(id);
  Require(write != writes.begin() && (--write, id < write->first + write->second.count),
          "aborted or uncommitted work is visible");
}

void Checker::NoteRecord(const Place& place, Id id) {
  Partition& partition = PartitionAt(place);
  const auto [record, is_new] = partition.records.emplace(place.offset, Stored{id, now_});
  Require(record->second.id == id, "the offset had another record before:", record->second.id);
  if (!is_new) return;
  const std::string& topic = place.topic;
  if (topic != "tallies")
    CheckMayBeVisible(topic == "lines" || topic == "rows" ? topic : "orders", id);
  // A listener promises a dead letter at least once.
  Require(topics_[topic].stored.insert(id).second || topic == "dead", "a record is stored twice");
  // A share group has no order, and a dead letter may come again.
  if (topic == "dead" || topic == "results" || topic == "rejects") return;
  const auto entry = partition.offsets.emplace(id, place.offset).first;
  const auto in_order = [](const auto& lower, const auto& higher) {
    return lower->first / kSeries != higher->first / kSeries || lower->second < higher->second;
  };
  Require((entry == partition.offsets.begin() || in_order(std::prev(entry), entry)) &&
              (std::next(entry) == partition.offsets.end() || in_order(entry, std::next(entry))),
          "a writer's records are out of order");
}

void Checker::CheckView(const std::string& who, const Place& start) {
  const std::map<int64_t, Stored>& records = PartitionAt(start).records;
  for (auto record = records.lower_bound(start.offset); record != records.end(); ++record) {
    Require(record->second.since > looks_.at(who) || shown_[who].contains(record->first),
            "a stored record is missing from the view, at offset", record->first);
  }
  shown_.erase(who);
}

void Checker::CheckWrites(const std::string& name) {
  const Topic& topic = topics_[name];
  Require(!topic.audited.empty(), "nothing was read from", name);
  for (const auto& [first, write] : topic.writes) {
    const int64_t found = std::distance(topic.audited.lower_bound(first),
                                        topic.audited.lower_bound(first + write.count));
    Require(found == 0 || found == write.count, "a write is stored in part:", name, first);
    Require(found > 0 || write.acknowledged == 0, "an acknowledged write is lost:", name, first);
    Require(found == 0 || !write.refused, "a refused write is stored:", name, first);
  }
}

void Checker::CheckOrdersWereProcessed() {
  const std::set<Id>& orders = topics_["orders"].audited;
  const auto has = [&](const char* topic, Id id) { return topics_[topic].audited.contains(id); };
  std::map<int64_t, int64_t> counts;
  std::set<Id> tallies;
  for (const Id id : orders) {
    Require(has("copies", id), "no transaction copied the order", id);
    Require(IsPoison(id) ? has("dead", id) : handled_.contains(id), "the listener skipped", id);
    Require(has("results", id) != has("rejects", id), "a job has no outcome, or two:", id);
    const int64_t series = (id % 10) + 1;
    tallies.insert((series * kSeries) + ++counts[series]);
  }
  Require(topics_["tallies"].audited == tallies, "the tallies do not count each order once");
  for (const std::set<Id>* ids : {&handled_, &topics_["copies"].stored, &topics_["dead"].stored,
                                  &topics_["results"].stored, &topics_["rejects"].stored}) {
    for (const Id id : *ids)
      Require(orders.contains(id), "an order that is not stored was used:", id);
  }
}

void Checker::CheckSink(const std::string& name) {
  const Topic& topic = topics_[name];
  Require(std::ranges::equal(topic.sunk, topic.audited),
          "a sink did not write each record once and in order:", name);
}

}  // namespace soak_checker
