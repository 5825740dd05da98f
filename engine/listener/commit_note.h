// Lets a part of the library that runs a listener add a note to the metadata of its commits.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>

#include "inlog/listener.h"

namespace inlog::internal {

// Called on any of the listener's threads before it commits `offset`. An empty result is no note.
using CommitNote = std::function<std::string(const TopicPartition& partition, Offset offset)>;

// As Listener::Start, for a consumer group.
Result<std::unique_ptr<Listener>> StartListenerWithNotes(Cluster& cluster, ListenerOptions options,
                                                         CommitNote note);

// The metadata is the mark of crash_recovery.h, followed by ';' and the note if there is one.
inline std::string WithNote(std::string mark, const std::string& note) {
  return note.empty() ? std::move(mark) : mark + ';' + note;
}
inline std::string_view MarkIn(std::string_view metadata) {
  return metadata.substr(0, metadata.find(';'));
}
inline std::string_view NoteIn(std::string_view metadata) {
  return metadata.substr(std::min(metadata.size(), MarkIn(metadata).size() + 1));
}

}  // namespace inlog::internal
