// Directories whose entries, like a file's bytes, are cached until they are synced.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "testing/file_image.h"

namespace inlog::internal {

struct LockOwner;

struct Node;

class DirectoryImage {
 public:
  using Entries = std::map<std::string, std::shared_ptr<Node>, std::less<>>;

  const Entries& cached() const { return cached_; }
  std::shared_ptr<Node> Find(std::string_view name) const;

  // Atomically removes the entry `removed`, and adds `node` as `added`. Either name may be empty.
  struct Change {
    std::string removed{};
    std::string added{};
    std::shared_ptr<Node> node{};
    bool survives = false;  // If set, no power cut loses the change.
  };
  void Apply(Change change);

  uint64_t BeginSync() const { return settled_ + changes_.size(); }
  // If the sync failed, the changes stay unsynced.
  void EndSync(uint64_t begun, bool failed);
  // Each unsynced change is kept or lost, but none is kept if an earlier change to the same name
  // was lost. Returns whether any was lost.
  bool PowerCut(Survival survival);

 private:
  Entries cached_;
  Entries durable_;
  std::deque<Change> changes_;
  uint64_t settled_ = 0;
};

struct Node {
  static std::shared_ptr<Node> NewFile();
  static std::shared_ptr<Node> NewDirectory();

  // Each returns null if the node is of the other kind.
  FileImage* file() { return std::get_if<FileImage>(&image); }
  DirectoryImage* directory() { return std::get_if<DirectoryImage>(&image); }

  std::variant<FileImage, DirectoryImage> image;
  // For a locked directory. Expires with the lock.
  std::weak_ptr<const LockOwner> lock;
  // Set for a file that a process has written to.
  std::optional<int64_t> modified_ms{};
};

// The names along `path`, with "." and ".." resolved.
std::vector<std::string_view> SplitPath(std::string_view path);
// Absolute, with single slashes and none at the end.
std::string NormalPath(std::string_view path);
// Whether `path` is `top` or lies below it. Both must be in the form that NormalPath returns.
bool IsUnder(std::string_view path, std::string_view top);

// Null if there is no such file or directory.
std::shared_ptr<Node> FindNode(const std::shared_ptr<Node>& root, std::string_view path);
// Visits `node`, and then everything below it, in order of name. A directory's entries are read
// after the directory has been visited.
void VisitTree(Node& node, const std::string& path,
               const std::function<void(const std::string& path, Node& node)>& visit);

}  // namespace inlog::internal
