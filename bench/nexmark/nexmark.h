// The Nexmark auction benchmark: a generator, its queries as topologies, and the same queries in
// SQL to check them against. tests/streams/nexmark_test.cc uses it too.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "inlog/cluster.h"
#include "inlog/streams.h"

namespace inlog::nexmark {

// Every topic has these values, and has `id` as its key.
//
//   Topic      id              person       number
//   persons    the person      the same     the state in which they live
//   auctions   the auction     the seller   the category
//   bids       the auction     the bidder   the price
//   results    as each query's SQL says
struct Event {
  int64_t id = 0;
  int64_t person = 0;
  int64_t number = 0;
  int64_t time_ms = 0;
  // Stands for names, addresses and descriptions.
  std::string text{};

  friend auto operator<=>(const Event&, const Event&) = default;
};
using Events = std::vector<Event>;

// The four numbers in 8 big-endian bytes each, and then the text.
std::string Encode(const Event& event);
Event Decode(std::string_view bytes);

inline constexpr std::array kQueries = {1, 2, 3, 5, 7, 8, 11};
inline constexpr std::array kTopics = {"persons", "auctions", "bids"};
inline constexpr const char* kResults = "results";

// The events of each of kTopics, in the order of their times.
using Input = std::array<Events, kTopics.size()>;

struct Shape {
  uint64_t seed = 1;
  // Of every 50, one is a person, three are auctions and the rest are bids.
  int64_t events = 0;
  int64_t events_per_second = 10'000;
};

// Fills only the topics that the query reads. A few more events follow hours later, which close the
// windows of all the others.
Input Generate(int query, const Shape& shape);

// These throw on an error.
//
// Creates kTopics and kResults, and writes the input.
void Load(Cluster& cluster, const Input& input, int32_t partitions = 1);
streams::Topology TopologyOf(int query);
// What SQLite gives for the query, and what kResults holds.
Events Expected(int query, const Input& input);
Events Written(Cluster& cluster);

// Sorts results, and drops those of the events that only close windows.
Events Comparable(Events results);

}  // namespace inlog::nexmark
