// Judges a soak from the lines that its processes tell, in the order in which they were told. It
// uses only the standard library.
//
//   write TOPIC FIRST COUNT     Before a write or a commit. Its ids are stored together or not at
//   all acknowledged TOPIC FIRST    After it succeeded refused TOPIC FIRST         After it failed,
//   and is certainly not stored placed PLACE ID             A receipt. A PLACE is TOPIC PARTITION
//   OFFSET look WHO                    Before a read, which must then show all that was told before
//   read WHO PLACE ID           A member of the group "audit" got a record
//   committed PLACE             That group's commit succeeded
//   has WHO PLACE ID            A backup, or the directory at the end, has a record
//   starts WHO PLACE            It has no more in that partition, which starts at this offset
//   bid KEY N, won KEY N        Before and after a conditional append that raises a counter to N
//   count WHO KEY N             A read of a counter
//   handled ID                  A listener's handler succeeded for an order
//   sunk TOPIC ID               The next id in the output of the topic's sink
//   disk BYTES LIMIT            The size of the directory
//   fault TEXT                  An error that nothing explains, or damage
//   note WORD TEXT              Is only counted
//   progress                    Prints the counts
//   end                         All work is done
//
// An id is a series times 1,000,000,000 plus a number. A writer has a series of its own.
#pragma once

#include <cstdint>
#include <istream>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace soak_checker {

class Checker {
 public:
  // Throws std::runtime_error if the line shows a broken promise.
  void Hear(const std::string& line);
  bool ended() const { return ended_; }
  std::string Counts() const;

 private:
  using Id = int64_t;
  // The number of a line.
  using Moment = int64_t;
  // When each value of a number that never falls was first told.
  using Marks = std::map<int64_t, Moment>;

  struct Write {
    int64_t count = 0;
    Moment acknowledged = 0;
    bool refused = false;
  };
  struct Stored {
    Id id = 0;
    Moment since = 0;
  };
  struct Partition {
    std::map<int64_t, Stored> records;
    // The offsets of each series, by id.
    std::map<Id, int64_t> offsets;
    Marks commits;
  };
  struct Topic {
    // By first id.
    std::map<Id, Write> writes;
    std::map<int64_t, Partition> partitions;
    std::set<Id> stored;
    std::set<Id> audited;
    std::vector<Id> sunk;
  };
  struct Place {
    std::string topic;
    int64_t partition = 0;
    int64_t offset = 0;
  };
  struct Counter {
    int64_t highest_bid = 0;
    Marks wins;
  };

  static Place ReadPlace(std::istream& words);
  Partition& PartitionAt(const Place& place);
  void HearOfWrite(const std::string& what, std::istream& words);
  void HearOfRecord(const std::string& what, std::istream& words);
  void HearOfCounter(const std::string& what, std::istream& words);
  void CheckMayBeVisible(const std::string& topic, Id id);
  void NoteRecord(const Place& place, Id id);
  void CheckView(const std::string& who, const Place& start);
  void CheckWrites(const std::string& name);
  void CheckOrdersWereProcessed();
  void CheckSink(const std::string& name);

  Moment now_ = 0;
  std::map<std::string, Moment> looks_;
  std::map<std::string, Topic> topics_;
  // The offsets that each view has shown of the partition that it is telling.
  std::map<std::string, std::set<int64_t>> shown_;
  std::map<int64_t, Counter> counters_;
  std::set<Id> handled_;
  std::map<std::string, int64_t> notes_;
  int64_t disk_bytes_ = 0;
  int64_t disk_bytes_peak_ = 0;
  bool ended_ = false;
};

}  // namespace soak_checker
