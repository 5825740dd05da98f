#include "streams/stage.h"

#include <algorithm>

namespace inlog::streams::internal {

Stage::Stage(ApplicationContext& shared, size_t general_timeline)
    : shared_(shared), general_(TimelineOf(general_timeline)) {}

Stage::Timeline& Stage::TimelineOf(size_t id) {
  return timelines_.try_emplace(id, Timeline{id}).first->second;
}

void Stage::AddInput(Input& input, const InputProgress& committed) {
  Timeline& own = TimelineOf(input.place().timeline);
  const auto later = std::ranges::find_if(
      feeds_, [&](const Feed& feed) { return feed.input->place().rank > input.place().rank; });
  feeds_.insert(later, {&input, &own});
  Advance(own, committed.clocks.own_ms);
  Advance(general_, committed.clocks.general_ms);
  own.watermark_ms = std::max(own.watermark_ms, committed.watermarks.own_ms);
  general_.watermark_ms = std::max(general_.watermark_ms, committed.watermarks.general_ms);
}

void Stage::AddPattern(InputTopics& topics) {
  // Otherwise no store comes after the pattern, and the order does not matter.
  if (shared_.plan.stages.is_shared[general_.id]) topics_ = &topics;
}

void Stage::AddTimers(const NodePlace& place, Node& node) {
  Timeline& timeline = TimelineOf(place.timeline);
  if (timeline.timers.empty()) with_timers_.push_back(&timeline);
  timeline.timers.push_back(&node);
}

void Stage::Refresh() {
  for (const Feed& feed : feeds_) feed.input->Refresh();
  Tick(/*before_steps=*/true);
}

void Stage::ForgetDrained() const {
  for (const Feed& feed : feeds_) feed.input->ForgetDrained();
}

void Stage::Tick(bool before_steps) {
  if (feeds_.size() < 2 && !shared_.plan.stages.is_shared[general_.id]) return;
  bool rose = false;
  for (const Feed& feed : feeds_)
    rose |= shared_.board.NoteSeen(feed.input->place(), feed.input->Seen(/*look_ahead=*/true));
  if (rose) shared_.state.WakeAll();

  const bool waited = tick_due_ != Instant::Never();
  // A tick that is due can release records. After the steps, the thread would sleep without them.
  if (waited && (!before_steps || shared_.runtime->Now() < tick_due_)) return;
  if (waited && topics_ != nullptr && !topics_->AreAssigned(tick_due_)) {
    constexpr absl::Duration kLookAgain = absl::Milliseconds(20);
    tick_due_ = shared_.runtime->Now() + kLookAgain;
    return;
  }
  bool needs_tick = false;
  for (auto& [id, timeline] : timelines_) {
    if (waited) timeline.idle_ms = timeline.ticked_ms;
    timeline.ticked_ms = std::max(timeline.ticked_ms, shared_.board.seen_ms(id));
    for (const Feed& feed : feeds_) {
      if (feed.timeline == &timeline || &timeline == &general_)
        timeline.ticked_ms = std::max(timeline.ticked_ms, feed.input->Seen(/*look_ahead=*/false));
    }
    needs_tick |= timeline.ticked_ms > timeline.idle_ms;
  }
  bool has_source = topics_ != nullptr;
  for (const Feed& feed : feeds_) {
    feed.input->Tick(waited);
    needs_tick |= feed.input->needs_ticks();
    has_source |= !feed.input->place().has_watermarks;
  }
  tick_due_ = needs_tick && has_source ? shared_.runtime->Now() + shared_.plan.options.max_idle
                                       : Instant::Never();
}

Stage::Timer Stage::FirstTimer(const Timeline& timeline) {
  Timer first;
  for (Node* node : timeline.timers) {
    if (const int64_t due_ms = node->NextTimer(); due_ms < first.due_ms) first = {node, due_ms};
  }
  return first;
}

int64_t Stage::Bound(const Feed& feed, const Timeline& timeline) const {
  const bool own = feed.timeline == &timeline;
  return feed.input->Bound(own, (own ? timeline : general_).idle_ms);
}

int64_t Stage::Limit(const Timeline& timeline) const {
  int64_t limit = feeds_.empty() ? 0 : kEndOfTime;
  if (topics_ != nullptr) limit = std::min(limit, timeline.idle_ms + 1);
  for (const Feed& feed : feeds_) {
    const int64_t next = feed.input->NextOrder();
    limit = std::min(limit, next != kNoRecord ? next : Bound(feed, timeline));
  }
  return limit;
}

const Stage::Feed* Stage::FirstRecord(int64_t& order_ms) const {
  const Feed* first = nullptr;
  bool all_have_records = true;
  order_ms = kNoRecord;
  for (const Feed& feed : feeds_) {
    const int64_t next = feed.input->NextOrder();
    all_have_records &= next != kNoRecord;
    if (next >= order_ms) continue;
    first = &feed;
    order_ms = next;
  }
  if (first == nullptr || (topics_ != nullptr && order_ms > first->timeline->idle_ms))
    return nullptr;
  if (all_have_records) return first;
  for (const Feed& feed : feeds_) {
    if (feed.input->NextOrder() == kNoRecord && Bound(feed, *first->timeline) <= order_ms)
      return nullptr;
  }
  return first;
}

void Stage::Advance(Timeline& timeline, int64_t time_ms) {
  timeline.clock_ms = std::max(timeline.clock_ms, time_ms);
  general_.clock_ms = std::max(general_.clock_ms, time_ms);
}

Stage::Next Stage::Choose() {
  int64_t order_ms = 0;
  const Feed* const feed = FirstRecord(order_ms);
  Timer first;
  Timeline* first_timeline = nullptr;
  for (Timeline* timeline : with_timers_) {
    const Timer timer = FirstTimer(*timeline);
    if (timer.due_ms >= first.due_ms) continue;
    const bool has_record = feed != nullptr && feed->timeline == timeline;
    if (timer.due_ms > timeline->clock_ms &&
        timer.due_ms > (has_record ? order_ms : Limit(*timeline) - 1))
      continue;
    first = timer;
    first_timeline = timeline;
  }
  if (first_timeline != nullptr) {
    Advance(*first_timeline, first.due_ms);
    return {.timer = first.node};
  }
  if (feed == nullptr) return {};
  Advance(*feed->timeline, order_ms);
  return {.input = feed->input};
}

void Stage::UpdateWatermarks() {
  int64_t general_limit = Limit(general_);
  for (auto& [id, timeline] : timelines_) {
    if (&timeline == &general_) continue;
    int64_t limit = Limit(timeline);
    if (const int64_t due_ms = FirstTimer(timeline).due_ms; due_ms < limit)
      general_limit = std::min(general_limit, limit = std::max<int64_t>(due_ms, 0));
    Advance(timeline, limit - 1);
    timeline.watermark_ms = std::max({timeline.watermark_ms, timeline.clock_ms, limit});
  }
  general_limit = std::min(general_limit, std::max<int64_t>(FirstTimer(general_).due_ms, 0));
  Advance(general_, general_limit - 1);
  general_.watermark_ms = std::max({general_.watermark_ms, general_.clock_ms, general_limit});
  Tick(/*before_steps=*/false);
}

void Stage::Save(const Input& input, InputProgress& progress) {
  const Timeline& own = TimelineOf(input.place().timeline);
  if (input.place().feeds_later_stages)
    progress.watermarks = {general_.watermark_ms, own.watermark_ms};
  progress.clocks = {general_.clock_ms, own.clock_ms};
  progress.done_ms = HasWorkLeft() ? own.clock_ms - 1 : own.clock_ms;
}

bool Stage::HasWorkLeft() const {
  return std::ranges::any_of(with_timers_, [](const Timeline* timeline) {
    return FirstTimer(*timeline).due_ms <= timeline->clock_ms;
  });
}

}  // namespace inlog::streams::internal
