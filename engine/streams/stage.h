#pragma once

#include <map>
#include <vector>

#include "streams/application_state.h"
#include "streams/input.h"
#include "streams/input_topics.h"

namespace inlog::streams::internal {

// One stage in one task (see stages.h). It decides which record or timer comes next, moves the
// stream times, and works out the watermarks.
//
// A source that has nothing left to read must not hold up the others. So the stage *ticks*, at
// least max_idle apart, while there is something to wait for. Each tick notes the greatest order
// time that exists in any input of each timeline. From the next tick on, a source that is at the
// end of its log counts as having passed that time.
//
// The topics that a pattern has not found yet count as one more such source, which has no records.
class Stage {
 public:
  // At most one is set.
  struct Next {
    Input* input = nullptr;
    Node* timer = nullptr;
  };

  Stage(ApplicationContext& shared, size_t general_timeline);

  // For building. The stream time and the arguments live as long as the stage.
  const int64_t& StreamTimeOf(const NodePlace& place) {
    return TimelineOf(place.timeline).clock_ms;
  }
  void AddInput(Input& input, const InputProgress& committed);
  void AddPattern(InputTopics& topics);
  void AddTimers(const NodePlace& place, Node& node);

  // Call this after each poll.
  void Refresh();
  void ForgetDrained() const;
  // Moves the stream time to that of the result.
  Next Choose();
  // Call this between steps, and before a commit.
  void UpdateWatermarks();

  // Fills in the members that concern the stage.
  void Save(const Input& input, InputProgress& progress);
  // Whether a timer is overdue.
  bool HasWorkLeft() const;
  Instant tick_due() const { return tick_due_; }

 private:
  struct Timeline {
    size_t id = 0;
    // The stream time. It is the order time of all that the timeline's nodes write.
    int64_t clock_ms = 0;
    int64_t watermark_ms = 0;
    // The greatest order time in any input, as of the last tick and of the one before.
    int64_t ticked_ms = -1;
    int64_t idle_ms = -1;
    std::vector<Node*> timers{};
  };
  struct Feed {
    Input* input;
    Timeline* timeline;
  };
  struct Timer {
    Node* node = nullptr;
    int64_t due_ms = kEndOfTime;
  };

  Timeline& TimelineOf(size_t id);
  static Timer FirstTimer(const Timeline& timeline);
  // No record that is still to come from `feed` can be before this time in `timeline`.
  int64_t Bound(const Feed& feed, const Timeline& timeline) const;
  // The lowest such time among all inputs.
  int64_t Limit(const Timeline& timeline) const;
  // Null if there is no record, or if an input may still get an earlier one.
  const Feed* FirstRecord(int64_t& order_ms) const;
  void Advance(Timeline& timeline, int64_t time_ms);
  void Tick(bool before_steps);

  ApplicationContext& shared_;
  std::map<size_t, Timeline> timelines_;
  Timeline& general_;
  std::vector<Timeline*> with_timers_;
  // By rank.
  std::vector<Feed> feeds_;
  // Null unless the stage waits for new topics.
  InputTopics* topics_ = nullptr;
  Instant tick_due_ = Instant::Never();
};

}  // namespace inlog::streams::internal
